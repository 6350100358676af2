#pragma once

#include <heddle/detail/gated_linear/launch.cuh>

// The stages before and after the contraction.

namespace heddle::detail {

/// Rows [first, end), which are whole lines of `line` rows.
struct row_range {
  index_t first, end, line;
};

/// With `absent` for GateInput, y = value(input) * activation(gate(input)) * mask.
/// Otherwise y = value(input) * activation(gate(gate_input)), plus gate_input's own rows if `adds_residual`.
template <class T, class Arithmetic, class InputRows, class GateInput, class OutputRows, class Activation>
struct gated_problem {
  using element = T;
  using arithmetic = Arithmetic;
  using output_rows = OutputRows;
  static constexpr bool shares_input = is_absent<GateInput>;

  row_range rows;
  normed_rows<T, InputRows> input;
  GateInput gate_input;
  projection<T> value, gate;
  Activation activation;
  row_mask<T> mask;
  bool adds_residual;
  OutputRows y;

  [[nodiscard]] HEDDLE_HOST_DEVICE accumulator_t<T> mask_of(index_t row) const { return shares_input ? mask[row] : 1; }

  [[nodiscard]] HEDDLE_HOST_DEVICE const normed_rows<T>& input_of_gate() const {
    if constexpr (shares_input) {
      return input;
    } else {
      return gate_input;
    }
  }
};

}  // namespace heddle::detail
