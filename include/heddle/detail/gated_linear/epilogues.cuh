#pragma once

#include <heddle/detail/gated_linear/problem.cuh>

// What follows the two linear layers, in each direction. An epilogue gets a part of the value and of the gate, with
// their rows' mask, and a `place` that loads and stores that same part of other arrays. A part is a block::accumulator
// in the main loop, or one thread's few columns.

namespace heddle::detail {

/// Calls run(function). An activation that is chosen at run time overloads this, so that it branches once for a part.
template <class Activation, class Run>
HEDDLE_DEVICE void with_function(const Activation& function, const Run& run) {
  run(function);
}

template <class T, class Y, class Activation, bool MaySave>
struct forward_epilogue {
  using real = accumulator_t<T>;

  Activation activation;
  row_set<Y> y;
  both_rows<T> saved;

  template <class Place, class Part, class Mask>
  HEDDLE_DEVICE void operator()(const Place& place, Part& value, Part& gate, const Mask& mask) const {
    if (MaySave && saved.value.data != nullptr) {
      place.store(value, saved.value);
      place.store(gate, saved.gate);
    }
    with_function(activation,
                  [&](const auto& function) { value.zip([&](real& v, real g) { v *= function(g); }, gate); });
    mask.apply(value);
    place.store(value, y);
  }
};

/// Turns a value and a gate into their gradients.
template <class Real, class Function>
HEDDLE_HOST_DEVICE void differentiate_gate(Real& value, Real& gate, Real dy, const Function& function) {
  const Real slope = function.derivative(gate);
  const Real of_value = dy * function(gate);
  gate = dy * value * slope;
  value = of_value;
}

template <class Operand, class Y, class Activation>
struct backward_epilogue {
  using real = accumulator_t<Operand>;

  Activation activation;
  row_set<const Y> dy;
  both_rows<Operand> gradients;

  template <class Place, class Part, class Mask>
  HEDDLE_DEVICE void operator()(const Place& place, Part& value, Part& gate, const Mask& mask) const {
    const Part given = place.load(dy);
    with_function(activation, [&](const auto& function) {
      value.zip([&](real& v, real& g, real d) { differentiate_gate(v, g, d, function); }, gate, given);
    });
    mask.apply(value);
    mask.apply(gate);
    place.store(value, gradients.value);
    place.store(gate, gradients.gate);
  }

  /// Asks L2 for what a part from there on will load: 128 bytes of it.
  HEDDLE_DEVICE void prefetch_row(index_t row, index_t column) const {
    if (row < dy.rows.size && column < dy.columns) prefetch(&dy[row][column]);
  }
};

template <class Epilogue>
inline constexpr bool is_backward = false;
template <class Operand, class Y, class Activation>
inline constexpr bool is_backward<backward_epilogue<Operand, Y, Activation>> = true;

}  // namespace heddle::detail
