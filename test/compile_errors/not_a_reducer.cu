// Fails with: heddle::warp::all_reduce: op must be a reducer
#include <heddle/warp/all_reduce.cuh>

__global__ void misuse(float* x) {
  *x = heddle::warp::all_reduce(*x, [](float only) { return only; });
}
