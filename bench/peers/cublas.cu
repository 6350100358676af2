#include <stdexcept>
#include <string>

#include "peers/cublas_handle.hpp"
#include "peers/peers.hpp"
#include "support/device.cuh"

namespace bench::peers {
namespace {

using bf16 = __nv_bfloat16;

constexpr int block_threads = 256;
constexpr int packet_size = 8;

struct alignas(16) packet {
  bf16 values[packet_size];

  __device__ float operator[](int i) const { return __bfloat162float(values[i]); }
};

// Through uint4, so that each access is a single instruction.
__device__ packet load(const bf16* from, index_t index) {
  const uint4 words = reinterpret_cast<const uint4*>(from)[index];
  packet result;
  memcpy(static_cast<void*>(&result), &words, sizeof words);
  return result;
}

__device__ void store(const packet& values, bf16* to, index_t index) {
  uint4 words;
  memcpy(&words, &values, sizeof words);
  reinterpret_cast<uint4*>(to)[index] = words;
}

/// The mean of term(value) over a row, of which each of `Lanes` threads holds a part.
template <int Lanes, int Packets, class Term>
__device__ float row_mean(const packet (&part)[Packets], Term term) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < Packets * packet_size; ++i) sum += term(part[i / packet_size][i % packet_size]);
  for (int step = Lanes / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  return sum / (Lanes * Packets * packet_size);
}

/// Reads each row once, into registers.
template <int Lanes, int Packets>
__global__ void norm_kernel(const bf16* __restrict__ x, glu_layers layers, bf16* __restrict__ normalised,
                            index_t rows) {
  const index_t row = (index_t{blockIdx.x} * block_threads + threadIdx.x) / Lanes;
  const index_t lane = threadIdx.x % Lanes;
  const index_t first = row * Lanes * Packets;
  packet part[Packets] = {};
#pragma unroll
  for (index_t p = 0; p < Packets; ++p) {
    if (row < rows) part[p] = load(x, first + p * Lanes + lane);
  }
  const bool centred = layers.beta != nullptr;
  const float mean = centred ? row_mean<Lanes>(part, [](float value) { return value; }) : 0;
  const float variance = row_mean<Lanes>(part, [mean](float value) { return (value - mean) * (value - mean); });
  const float scale = rsqrtf(variance + 1e-5f);
  if (row >= rows) return;
#pragma unroll
  for (index_t p = 0; p < Packets; ++p) {
    const index_t column = p * Lanes + lane;
    const packet gamma = load(layers.gamma, column);
    const packet beta = centred ? load(layers.beta, column) : packet{};
    packet result;
    for (int i = 0; i < packet_size; ++i) result.values[i] = (part[p][i] - mean) * scale * gamma[i] + beta[i];
    store(result, normalised, first + column);
  }
}

/// A row of `projected` holds the values and then the gates. Each thread makes one packet of y.
__global__ void gate_kernel(const bf16* projected, glu_layers layers, const bool* mask, bf16* y, index_t rows) {
  const auto row_packets = static_cast<unsigned>(layers.out / packet_size);
  const unsigned index = blockIdx.x * block_threads + threadIdx.x;
  const index_t row = index / row_packets;
  const index_t column = index % row_packets;
  if (row >= rows) return;
  packet result{};
  if (mask == nullptr || mask[row]) {
    const packet values = load(projected, 2 * row * row_packets + column);
    const packet gates = load(projected, (2 * row + 1) * row_packets + column);
    const packet value_bias = load(layers.value_bias, column);
    const packet gate_bias = load(layers.gate_bias, column);
    for (int i = 0; i < packet_size; ++i) {
      const float gate = gates[i] + gate_bias[i];
      result.values[i] = (values[i] + value_bias[i]) * __fdividef(layers.silu ? gate : 1, 1 + __expf(-gate));
    }
  }
  store(result, y, index);
}

unsigned blocks_for(index_t threads) { return static_cast<unsigned>((threads + block_threads - 1) / block_threads); }

template <int Width, int Lanes>
bool try_norm(const bf16* x, const glu_layers& layers, bf16* normalised, index_t rows) {
  if (layers.in != Width) return false;
  norm_kernel<Lanes, Width / Lanes / packet_size>
      <<<blocks_for(rows * Lanes), block_threads>>>(x, layers, normalised, rows);
  return true;
}

void normalise(const bf16* x, const glu_layers& layers, bf16* normalised, index_t rows) {
  const bool launched =
      try_norm<128, 8>(x, layers, normalised, rows) || try_norm<384, 16>(x, layers, normalised, rows) ||
      try_norm<768, 32>(x, layers, normalised, rows) || try_norm<1024, 32>(x, layers, normalised, rows) ||
      try_norm<4096, 32>(x, layers, normalised, rows);
  if (!launched) throw std::invalid_argument("no norm kernel for a width of " + std::to_string(layers.in));
}

/// c = a * b^T, for a of [m, k] and b of [n, k].
void multiply(cublasHandle_t handle, const bf16* a, const bf16* b, bf16* c, index_t m, index_t n, index_t k) {
  const float one = 1;
  const float zero = 0;
  const auto columns = static_cast<int>(n);
  const auto depth = static_cast<int>(k);
  check_cublas(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, columns, static_cast<int>(m), depth, &one, b, CUDA_R_16BF,
                            depth, a, CUDA_R_16BF, depth, &zero, c, CUDA_R_16BF, columns, CUBLAS_COMPUTE_32F,
                            CUBLAS_GEMM_DEFAULT));
}

}  // namespace

call cublas_gemm(const bf16* a, const bf16* b, bf16* c, index_t order) {
  return {[=, handle = make_cublas_handle()] { multiply(handle.get(), a, b, c, order, order, order); }};
}

call cublas_gated_linear(const bf16* x, const glu_layers& layers, const bool* mask, bf16* y, index_t rows) {
  const auto handle = make_cublas_handle();
  const index_t weight_count = layers.out * layers.in;
  const auto weights = allocate<bf16>(2 * weight_count);
  copy(layers.value_weights, weight_count, weights.get());
  copy(layers.gate_weights, weight_count, weights.get() + weight_count);
  const auto normalised = allocate<bf16>(rows * layers.in);
  const auto projected = allocate<bf16>(rows * 2 * layers.out);

  return {[=] {
    normalise(x, layers, normalised.get(), rows);
    multiply(handle.get(), normalised.get(), weights.get(), projected.get(), rows, 2 * layers.out, layers.in);
    gate_kernel<<<blocks_for(rows * layers.out / packet_size), block_threads>>>(projected.get(), layers, mask, y, rows);
  }};
}

}  // namespace bench::peers
