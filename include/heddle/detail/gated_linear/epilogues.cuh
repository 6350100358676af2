#pragma once

#include <heddle/detail/gated_linear/problem.cuh>

// What follows the two linear layers, in each direction. `at(place)` opens the arrays at some rows. What it returns
// takes the column of a part of the value and of the gate, those parts, and their rows' mask. A part is a
// block::accumulator of 64 columns, or one thread's few columns.

namespace heddle::detail {

/// Calls run(function). An activation that is chosen at run time overloads this, so that it branches once for a part.
template <class Activation, class Run>
HEDDLE_DEVICE void with_function(const Activation& function, const Run& run) {
  run(function);
}

template <class Part, class Activation>
HEDDLE_DEVICE void apply_gate(Part& value, const Part& gate, const Activation& activation) {
  with_function(activation, [&](const auto& function) { value.zip([&](auto& v, auto g) { v *= function(g); }, gate); });
}

template <class T, class Y, class Activation, bool MaySave>
struct forward_epilogue {
  Activation activation;
  row_set<Y> y;
  both_rows<T> saved;

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [this, &place, to = place.open(y)](index_t column, auto& value, auto& gate, const auto& mask) {
      if (MaySave && saved.value.data != nullptr) {
        place.store(place.open(saved.value), value, column);
        place.store(place.open(saved.gate), gate, column);
      }
      apply_gate(value, gate, activation);
      mask.apply(value);
      place.store(to, value, column);
    };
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

/// The same for parts.
template <class Part, class Activation>
HEDDLE_DEVICE void differentiate_parts(Part& value, Part& gate, const Part& dy, const Activation& activation) {
  with_function(activation, [&](const auto& function) {
    value.zip([&](auto& v, auto& g, auto d) { differentiate_gate(v, g, d, function); }, gate, dy);
  });
}

template <class Operand, class Y, class Activation>
struct backward_epilogue {
  Activation activation;
  row_set<const Y> dy;
  both_rows<Operand> gradients;

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [this, &place](index_t column, auto& value, auto& gate, const auto& mask) {
      differentiate_parts(value, gate, place.load(place.open(dy), column), activation);
      mask.apply(value);
      mask.apply(gate);
      place.store(place.open(gradients.value), value, column);
      place.store(place.open(gradients.gate), gate, column);
    };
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
