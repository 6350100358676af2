#pragma once

#include <heddle/arch/memory.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/gather/elements.cuh>

// So few outputs take as long as their code takes to load, so they get a thread each and the least code.

namespace heddle::detail {

inline constexpr index_t tiny_gather_outputs = 2048;

template <class Problem>
bool is_tiny_gather(const Problem& problem) {
  const auto& x = problem.x;
  const auto& y = problem.y;
  return y.outer.size * y.length * y.inner.size <= tiny_gather_outputs &&
         larger(larger(x.outer.rank, x.inner.rank), larger(y.outer.rank, y.inner.rank)) == 1;
}

template <class Problem>
static __global__ void tiny_gather_kernel(const __grid_constant__ Problem problem) {
  const auto element = [](const auto& lines, index_t o, index_t j, index_t i) -> auto& {
    return lines.data[o * lines.outer.stride[0] + j * lines.stride + i * lines.inner.stride[0]];
  };
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  const auto inner = static_cast<unsigned>(problem.y.inner.size);
  const auto length = static_cast<unsigned>(problem.y.length);
  const unsigned o = at / inner / length;
  const unsigned j = at / inner % length;
  const unsigned i = at % inner;
  if (o >= problem.y.outer.size) return;
  if (j < problem.x.length) prefetch(&element(problem.x, o, j, i));
  const index_t source = resolve_index(problem, load_index(problem, o, j, i), o, j, i);
  element(problem.y, o, j, i) =
      output_for(problem, source, source >= 0 ? element(problem.x, o, source, i) : typename Problem::input{});
}

template <class Problem>
static void launch_tiny_gather(gpu_context& call, const Problem& problem) {
  constexpr int threads = 128;
  const index_t outputs = problem.y.outer.size * problem.y.length * problem.y.inner.size;
  call.launch(tiny_gather_kernel<Problem>, {ceil_div<index_t>(outputs, threads), threads}, problem);
}

}  // namespace heddle::detail
