// Compiled for sm_80, where kernels do not wait for the one before, and again for sm_90, where they do.

#include <heddle/gather.cuh>

void HEDDLE_BUILD_NAME(const int* index, int* inverse, int size, cudaStream_t stream) {
  heddle::invert_permutation(heddle::gpu{stream}, heddle::view(index, size), heddle::view(inverse, size));
}
