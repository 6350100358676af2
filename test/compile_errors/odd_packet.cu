// Fails with: heddle::thread::packet: .* must be a power of two
#include <heddle/thread/packet.cuh>

__global__ void misuse(float* x) { heddle::thread::packet<float, 3>::load(x).store(x + 3); }
