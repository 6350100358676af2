#pragma once

#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>

namespace heddle {

/// The type of the option `wrap_negative`.
struct wrap_negative_t {};

/// Option of gather and scatter_add: a negative index counts from the end, so -1 names the last element.
inline constexpr wrap_negative_t wrap_negative{};

/// Option of gather and scatter_add: a negative index is padding, and not bad data.
///
/// gather stores `value` for it, and scatter_add leaves its term out.
template <class T>
struct fill_negative {
  T value;  ///< It is converted to `y`'s type. scatter_add ignores it.
};
template <class T>
fill_negative(T) -> fill_negative<T>;

/// Option of gather: stores a function of each element, in place of the element.
template <class Function>
struct transform {
  Function function;  ///< Takes an element of `x`. Its result is converted to `y`'s type.
};
template <class Function>
transform(Function) -> transform<Function>;

/// Option of scatter_add: a further output, in which each index adds 1 to its target's count, as a mean needs.
///
/// Like `y`, it is added to and not overwritten. It holds floating point or signed 32- or 64-bit integers.
template <class View>
struct counts {
  View values;  ///< Has `y`'s shape or, for an index of rank 1, `y`'s extent along the axis.
};
template <class View>
counts(View) -> counts<View>;

}  // namespace heddle
