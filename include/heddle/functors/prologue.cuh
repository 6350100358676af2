#pragma once

namespace heddle {

/// Option of logsumexp, softmax and log_softmax: a function that each input passes through, perhaps more than once.
template <class Function>
struct prologue {
  /// Called as `function(row, position, value)`, and returns the value to use. `row` is the row-major place among the
  /// other axes, `position` the place along the axis, and `value` an accumulator.
  Function function;
};
template <class Function>
prologue(Function) -> prologue<Function>;

}  // namespace heddle
