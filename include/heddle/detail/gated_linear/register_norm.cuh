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

  /// Measures those rows of the input, and may shift them. One that is past the last is standardised to zeros.
  ///
  /// Sums and sums of squares take the fewest instructions, but lose the variance of a row that is far from 0. Such a
  /// row is shifted by its mean, which is exact or nearly so, and measured again.
  template <class Input>
  HEDDLE_DEVICE register_norm(tile& x, const Input& input, const block::row_values<index_t>& rows)
      : inputs_(static_cast<int>(input.x.columns)), rows_([](int /*row*/) { return row_state{}; }) {
    if (input.norm.kind == norm_kind::none) return;
    const float share = fast_divide(1.F, static_cast<float>(inputs_));
#pragma unroll 1
    for (bool is_shifted = false;; is_shifted = true) {
      block::row_values<row_sums> sums;
#pragma unroll
      for (int k = 0; k < Inputs && k < inputs_; k += piece::columns) {
        x.template part<piece::columns>(k).zip([](float value, row_sums& row) { row.add(value); }, sums);
      }
      const auto conclude = [&](const row_sums& own, row_state row) {
        row.found.mean = warp::all_sum<4>(own.values) * (input.norm.kind == norm_kind::layer ? share : 0);
        const float variance = warp::all_sum<4>(own.squares) * share - row.found.mean * row.found.mean;
        row.found.scale = inverse_root((variance < 0 ? 0 : variance) + input.norm.eps);
        return row;
      };
      bool is_far = false;
      const auto check = [&](row_state row, index_t index) {
        row.found = remeasured_if_extreme<4>(row.found, input, index, row.origin);
        if (index >= input.x.rows.size) row.found.scale = 0;
        is_far = is_far || row.is_far();
        return row;
      };
      rows_ = sums.map(conclude, rows_).map(check, rows);
      // Otherwise the compiler would hold on to the unpacked values, in twice the registers.
      if constexpr (is_16_bit<X>) fence_registers(x);
      if (!any_lane(is_far) || is_shifted) break;
      rows_ = rows_.map([](int /*row*/, row_state row) {
        row.origin = row.is_far() ? convert<float>(convert<X>(row.found.mean)) : 0;
        return row;
      });
      shift(x);
    }
  }

  /// For the same rows, if they have been loaded anew.
  HEDDLE_DEVICE void shift_again(tile& x) const {
    bool any = false;
    static_cast<void>(rows_.map([&](int /*row*/, const row_state& row) { return any = any || row.origin != 0; }));
    if (!any_lane(any)) return;
    shift(x);
  }

  /// The standardised inputs from k on. Those past the last mean nothing, but are finite if the row is.
  [[nodiscard]] HEDDLE_DEVICE piece standardized(const tile& x, int k) const {
    piece values = x.template part<piece::columns>(k);
    values.zip(
        [](float& value, const row_state& row) {
          value = std::fma(value, row.found.scale, -row.found.mean * row.found.scale);
        },
        rows_);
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
    return rows_.map([](int /*row*/, const row_state& row) { return row.found.scale; });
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
    thread::standardizer<float> found;
    float origin = 0;  ///< what has been taken from the row

    /// A mean of 16 standard deviations costs the variance 8 of its 24 bits.
    [[nodiscard]] HEDDLE_DEVICE bool is_far() const { return std::fabs(found.mean) * found.scale > 16; }
  };

  HEDDLE_DEVICE void shift(tile& x) const {
#pragma unroll
    for (int k = 0; k < Inputs; k += piece::columns) {
      piece values = x.template part<piece::columns>(k);
      values.zip([](float& value, const row_state& row) { value -= row.origin; }, rows_);
      values.for_each([&](int /*row*/, int column, float& value) { value = k + column < inputs_ ? value : 0; });
      x.set(k, values);
    }
  }

  int inputs_;
  block::row_values<row_state> rows_;
};

/// Normalises rows into the operand of each step.
template <class Registers, class X, int Inputs, class Input>
HEDDLE_DEVICE void normalize_into(Registers (&to)[Inputs / 64], block::register_tile<X, Inputs> x, const Input& input,
                                  const block::row_values<index_t>& rows, const norm_table<Inputs>& table) {
  const register_norm<X, Inputs> norm(x, input, rows);
  norm.write(to, x, table, [](int /*first*/, const auto& /*values*/) {});
}

}  // namespace heddle::detail
