#pragma once

#include <type_traits>

#include <heddle/core/executor.cuh>
#include <heddle/core/options.cuh>

// What the wrappers' static_asserts ask of a caller's functor. A wrapper compiles nothing more once one has failed, so
// that its line is the only error.

namespace heddle::detail {

template <class Function>
constexpr bool is_device_lambda() {
#if defined(__NVCC__) && defined(__CUDACC_EXTENDED_LAMBDA__)
  return __nv_is_extended_device_lambda_closure_type(Function);
#else
  return false;
#endif
}

template <class Void, class Function, class... Arguments>
inline constexpr bool returns_value = false;
template <class Function, class... Arguments>
inline constexpr bool returns_value<std::enable_if_t<!std::is_void_v<std::invoke_result_t<Function, Arguments...>>>,
                                    Function, Arguments...> = true;

/// Whether an executor can call a function with such arguments, and get a value. One that was left out will do.
template <class Executor, class Function, class... Arguments>
constexpr bool is_seen_to_be_callable() {
  // The host compiler gets a stand-in for a __device__ lambda, whose call operator is not const.
  using callee = std::conditional_t<is_device_lambda<Function>(), Function&, const Function&>;
  if constexpr (is_device_lambda<Function>() && !std::is_same_v<Executor, gpu>) {
    return false;
  } else if constexpr (is_absent<Function> || returns_value<void, callee, Arguments&...>) {
    return true;
  } else {
    return returns_value<void, callee, Arguments...>;
  }
}

/// The same, but it gives the benefit of the doubt in clang's own CUDA mode, which clang-tidy uses. That hides
/// __device__ functions from type traits.
template <class Executor, class Function, class... Arguments>
constexpr bool is_callable() {
#if defined(__clang__) && defined(__CUDA__)
  if constexpr (std::is_same_v<Executor, gpu>) return true;
#endif
  return is_seen_to_be_callable<Executor, Function, Arguments...>();
}

/// The same for a function that takes one more index_t at the front if the call has heads, or a batch.
template <class Executor, class Function, bool HasMore, class... Arguments>
constexpr bool is_callable_with_index_if() {
  if constexpr (HasMore) {
    return is_callable<Executor, Function, index_t, Arguments...>();
  } else {
    return is_callable<Executor, Function, Arguments...>();
  }
}

/// The type of the function that an option such as `epilogue` wraps, or `absent`.
template <template <class> class Option, class... Options>
using function_t = decltype(find_function<Option>(std::declval<Options>()...));

}  // namespace heddle::detail

/// @cond
// Ends the message of a failed is_callable.
#define HEDDLE_ON_THE_EXECUTOR ", and return a value; a __device__ lambda needs heddle::gpu"
/// @endcond
