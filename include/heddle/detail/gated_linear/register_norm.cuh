#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/register_tile.cuh>
#include <heddle/detail/gated_linear/tile_norm.cuh>

namespace heddle::detail {

/// A norm's parameters in shared memory. They are 0 past the last input.
template <int Inputs>
struct alignas(packet_bytes) norm_table {
  float gamma[Inputs], beta[Inputs];
};

/// Normalises a warpgroup's 64 rows of at most Inputs elements of type X, in registers. The members take those rows as
/// `x`, with zeros past the last input.
template <class X, int Inputs>
class register_norm {
 public:
  using tile = block::register_tile<X, Inputs>;
  using piece = block::accumulator<float, 32>;

  /// Measures those rows of the input. One that is past the last is standardised to zeros.
  ///
  /// Sums and sums of squares take the fewest instructions, but lose the variance of a row that is far from 0. Such a
  /// row is measured again, as an extreme one is.
  template <class Input>
  HEDDLE_DEVICE register_norm(tile& x, const Input& input, const block::row_values<index_t>& rows)
      : inputs_(static_cast<int>(input.x.columns)) {
    if (input.norm.kind == norm_kind::none) return;
    block::row_values<row_sums> sums;
#pragma unroll
    for (int k = 0; k < Inputs && k < inputs_; k += piece::columns) {
      x.template part<piece::columns>(k).zip([](float value, row_sums& row) { row.add(value); }, sums);
    }
    // Otherwise the compiler would hold on to the unpacked values, in twice the registers.
    if constexpr (is_16_bit<X> && Inputs > 128) fence_registers(x);

    const auto add_up = [](int /*row*/, const row_sums& own) {
      return row_sums{warp::all_sum<4>(own.values), warp::all_sum<4>(own.squares)};
    };
    const row_sums all = sums.map(add_up).of_one_row();
    const index_t row = rows.of_one_row();
    const float share = fast_divide(1.F, static_cast<float>(inputs_));
    thread::standardizer<float> found;
    found.mean = input.norm.kind == norm_kind::layer ? all.values * share : 0;
    const float variance = all.squares * share - found.mean * found.mean;
    found.scale = inverse_root((variance < 0 ? 0 : variance) + input.norm.eps);
    bool is_constant = false;
    if (row >= input.x.rows.size) {
      found.scale = 0;
    } else if (is_extreme(found.scale) || std::fabs(found.mean) * found.scale > most_deviations) {
      // Without eps, a lost variance gives an extreme scale too.
      const bool is_in_range = all.squares > 0x1p-60F && all.squares < infinity<float>;
      found = measure_slowly(input, row, is_in_range ? 1 : found.scale, &is_constant);
    }
    // A constant row must not keep the rounding error of its offset.
    const float slope = is_constant ? 0 * found.scale : found.scale;
    rows_ = block::row_values<row_state>::from_one_row({slope, -found.mean * slope});
    one_scale_ = found.scale;
  }

  /// The standardised inputs from k on. Those past the last mean nothing, but are finite if the row is.
  [[nodiscard]] HEDDLE_DEVICE piece standardized(const tile& x, int k) const {
    piece values = x.template part<piece::columns>(k);
    values.zip([](float& value, const row_state& row) { value = std::fma(value, row.slope, row.offset); }, rows_);
    return values;
  }

  /// One step of the normalised inputs.
  [[nodiscard]] HEDDLE_DEVICE block::accumulator<float, 64> normed(const tile& x, int first,
                                                                   const norm_table<Inputs>& table) const {
    block::accumulator<float, 64> result;
#pragma unroll
    for (int k = first; k < first + 64; k += piece::columns) {
      piece values = standardized(x, k);
      values.zip([](float& value, float gamma, float beta) { value = value * gamma + beta; }, table.gamma + k,
                 table.beta + k);
      result.set(k - first, values);
    }
    return result;
  }

  /// Rounds them into the operand of each step, and calls also(first input, step's values).
  template <class Registers, class Also>
  HEDDLE_DEVICE void write(Registers (&to)[Inputs / 64], const tile& x, const norm_table<Inputs>& table,
                           const Also& also) const {
#pragma unroll
    for (int k = 0; k < Inputs && (k == 0 || k < inputs_); k += 64) {
      const auto values = normed(x, k, table);
      to[k / 64].set(0, values);
      also(k, values);
    }
  }

  /// 1 / sqrt(variance + eps).
  [[nodiscard]] HEDDLE_DEVICE block::row_values<float> scales() const {
    return block::row_values<float>::from_one_row(one_scale_);
  }

 private:
  struct row_sums {
    float values = 0, squares = 0;

    HEDDLE_DEVICE void add(float value) {
      values += value;
      squares += value * value;
    }
  };

  struct row_state {
    float slope = 1, offset = 0;
  };

  /// A mean of 16 standard deviations costs the variance 8 of its 24 bits.
  static constexpr float most_deviations = 16;

  int inputs_;
  block::row_values<row_state> rows_;
  float one_scale_ = 1;
};

/// Normalises rows into the operand of each step.
template <class Registers, class X, int Inputs, class Input>
HEDDLE_DEVICE void normalize_into(Registers (&to)[Inputs / 64], block::register_tile<X, Inputs> x, const Input& input,
                                  const block::row_values<index_t>& rows, const norm_table<Inputs>& table) {
  const register_norm<X, Inputs> norm(x, input, rows);
  norm.write(to, x, table, [](int /*first*/, const auto& /*values*/) {});
}

}  // namespace heddle::detail
