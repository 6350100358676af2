#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/detail/gated_linear/problem.cuh>

// What follows the two linear layers, in each direction. `at(place)` opens the arrays at some rows. What it returns
// takes the column of a part of the value and of the gate, those parts, and their rows' mask. A part is a
// block::accumulator of 64 columns, or one thread's few columns. A resident kernel may add a function, which runs
// before the last store.

namespace heddle::detail {

/// An epilogue that is not gated follows one linear layer, and what its `at` returns takes a column and one part.
template <class Epilogue>
inline constexpr bool is_gated = true;

/// Whether it can also run on one thread's columns, so that a product with few rows may split its depth.
template <class Epilogue>
inline constexpr bool allows_split_k = false;

/// Whether it has a member prefetch(first row, first output, outputs), which a warpgroup calls before its product.
template <class Epilogue, class = void>
inline constexpr bool has_prefetch = false;
template <class Epilogue>
inline constexpr bool has_prefetch<Epilogue, std::void_t<decltype(&Epilogue::prefetch)>> = true;

/// A warpgroup asks L2 for `count` columns of 64 rows.
template <class T>
HEDDLE_DEVICE void prefetch_panel(const row_set<T>& view, index_t first_row, index_t first_column, int count) {
  constexpr int line = 128 / sizeof(T);
  const index_t row = first_row + thread_id() % 64;
  if (row >= view.rows.size || view.data == nullptr) return;
  const strided<T> own = view[row];
  count = count_before(own.size, first_column, count);
#pragma unroll 1
  for (int k = thread_id() / 64 % 2 * line; k < count; k += 2 * line) prefetch(&own[first_column + k]);
}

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

  [[nodiscard]] bool has_whole_rows() const {
    return has_whole_packets(y) && has_whole_packets(saved.value) && has_whole_packets(saved.gate);
  }

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [this, &place, to = place.open(y)](index_t column, auto& value, auto& gate, const auto& mask,
                                              const auto&... before_store) {
      if (MaySave && saved.value.data != nullptr) {
        place.store(place.open(saved.value), value, column);
        place.store(place.open(saved.gate), gate, column);
      }
      apply_gate(value, gate, activation);
      mask.apply(value);
      (before_store(), ...);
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

  HEDDLE_DEVICE void prefetch(index_t first_row, index_t first_output, int outputs) const {
    prefetch_panel(dy, first_row, first_output, outputs);
  }
};

template <class T, class Y, class Activation, bool MaySave>
inline constexpr bool allows_split_k<forward_epilogue<T, Y, Activation, MaySave>> = true;
template <class Operand, class Y, class Activation>
inline constexpr bool allows_split_k<backward_epilogue<Operand, Y, Activation>> = true;

template <class Epilogue>
inline constexpr bool is_backward = false;
template <class Operand, class Y, class Activation>
inline constexpr bool is_backward<backward_epilogue<Operand, Y, Activation>> = true;

}  // namespace heddle::detail
