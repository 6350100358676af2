#pragma once

#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>

namespace heddle {

/// Option of gather: a negative index counts from the end.
inline constexpr struct wrap_negative_t {
} wrap_negative;

/// Option of gather: a negative index gives this value.
template <class T>
struct fill_negative {
  T value;
};
template <class T>
fill_negative(T) -> fill_negative<T>;

/// Option of gather: y gets f(element), converted to its own type.
template <class Function>
struct transform {
  Function function;
};
template <class Function>
transform(Function) -> transform<Function>;

/// Option of scatter_add: a further output, to which each index adds 1, as a mean needs. It has an entry for each place
/// along the axis or, with an index for each element, y's shape.
template <class View>
struct counts {
  View values;
};
template <class View>
counts(View) -> counts<View>;

}  // namespace heddle
