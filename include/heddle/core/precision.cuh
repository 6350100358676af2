#pragma once

#include <type_traits>

#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>

namespace heddle {

/// Options that let the GPU round float operands before it multiplies them, for speed. Sums stay in float. A call takes
/// at most one of them, and only with float data.
namespace precision {

/// The type of `tf32`. It also names that arithmetic in the template parameters of the tensor-core pieces.
struct tf32_t {};
/// Operands keep at least 11 significant bits, and float's range.
inline constexpr tf32_t tf32{};

/// The type of `f16`. The tensor-core pieces name that arithmetic `__half`.
struct f16_t {};
/// Operands keep 11 significant bits, and overflow beyond 65504.
inline constexpr f16_t f16{};

/// The type of `bf16`. The tensor-core pieces name that arithmetic `__nv_bfloat16`.
struct bf16_t {};
/// Operands keep 8 significant bits, and float's range.
inline constexpr bf16_t bf16{};

}  // namespace precision

namespace detail {

struct any_precision {};
template <class Option>
inline constexpr bool has_key<any_precision, Option> =
    is_one_of<Option, precision::tf32_t, precision::f16_t, precision::bf16_t>;

/// An arithmetic is an element type, at its full accuracy, or precision::tf32_t. This is what its operands are kept as.
template <class Arithmetic>
using operand_t = std::conditional_t<std::is_same_v<Arithmetic, precision::tf32_t>, float, Arithmetic>;

template <class T, class Precision>
struct arithmetic_for {
  static_assert(std::is_same_v<T, float>, "heddle: a precision option needs float data");
  using type =
      std::conditional_t<std::is_same_v<Precision, precision::f16_t>, __half,
                         std::conditional_t<std::is_same_v<Precision, precision::bf16_t>, __nv_bfloat16, Precision>>;
};
template <class T>
struct arithmetic_for<T, absent> {
  using type = T;
};

/// The arithmetic that a call's options ask for, on data of type T.
template <class T, class... Options>
using arithmetic_t = typename arithmetic_for<T, option_t<any_precision, Options...>>::type;

}  // namespace detail
}  // namespace heddle
