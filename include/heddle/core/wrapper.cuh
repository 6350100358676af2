#pragma once

// What every launch wrapper needs. Wrappers, launchers and kernels are all `static`: a launcher with external linkage
// would be merged across files built for different architectures, and launch one file's kernel for all of them.

#include <type_traits>

#include <heddle/core/callable.cuh>
#include <heddle/core/cpu_context.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>

namespace heddle::detail {

template <class Executor>
struct context_for {
  static_assert(is_one_of<Executor, cpu, gpu>, "heddle: the first argument must be heddle::gpu or heddle::cpu");
  using type = std::conditional_t<std::is_same_v<Executor, gpu>, gpu_context, cpu_context>;
};

template <class Executor>
using context_t = typename context_for<Executor>::type;

}  // namespace heddle::detail
