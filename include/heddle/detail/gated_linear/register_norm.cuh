#pragma once

#include <heddle/block/accumulator.cuh>
#include <heddle/detail/gated_linear/tile_norm.cuh>

namespace heddle::detail {

/// Normalises a warpgroup's 64 rows of at most Inputs on their way from adjacent shared tiles into a product's
/// registers. It reads them in pieces of 32 inputs: once, or twice for float, whose kernels have fewer registers to
/// spare.
template <class T, int Inputs>
class register_norm {
  using tile = block::shared_tile<T, 64>;
  using piece = block::accumulator<float, 32>;
  static constexpr int pieces = Inputs / piece::columns;
  static constexpr bool reads_once = is_16_bit<T>;

 public:
  HEDDLE_DEVICE register_norm(const tile* tiles, const normed_rows<T>& input, index_t first_row)
      : tiles_(tiles), inputs_(static_cast<int>(input.x.columns)) {
    const bool centres = input.norm.kind == norm_kind::layer;
    rows_ = block::row_values<row_state>(
        [&](int row) { return row_state{centres ? convert<float>(tiles[0](row, 0)) : 0}; });
    const auto add = [](float deviation, row_state& row) {
      row.offset += deviation;
      row.scale += deviation * deviation;
    };
#pragma unroll
    for (int i = 0; i < pieces && i * piece::columns < inputs_; ++i) {
      piece& values = kept_[reads_once ? i : 0] = deviations(i);
      values.zip(add, rows_);
    }
    const float share = fast_divide(1.F, static_cast<float>(inputs_));
    rows_ = rows_.map([&](int row, const row_state& sums) {
      if (input.norm.kind == norm_kind::none) return row_state{0, 0, 1};
      thread::standardizer<float> found;
      found.mean = warp::all_sum<4>(sums.offset) * (centres ? share : 0);
      found.scale = inverse_root(warp::all_sum<4>(sums.scale) * share - found.mean * found.mean + input.norm.eps);
      found = remeasured_if_extreme<4>(found, input, first_row + row, sums.origin);
      return row_state{sums.origin, -found.mean * found.scale, found.scale};
    });
  }

  /// Fills the operand of each step. `gamma` and `beta` are 0 past the last input.
  template <class Registers>
  HEDDLE_DEVICE void write(Registers (&to)[Inputs / 64], const float* gamma, const float* beta) const {
    const auto apply = [](float& x, const row_state& row, float g, float b) {
      x = (x * row.scale + row.offset) * g + b;
    };
#pragma unroll
    for (int i = 0; i < pieces; ++i) {
      const int k = i * piece::columns;
      piece values;
      if (k < inputs_) {
        values = reads_once ? kept_[reads_once ? i : 0] : deviations(i);
        values.zip(apply, rows_, gamma + k, beta + k);
      }
      to[k / 64].set(k % 64, values);
    }
  }

 private:
  /// Deviations from a row's first value give both moments in one pass, and are exactly 0 for a constant row. That
  /// value lies within sqrt(inputs) standard deviations of the mean, so the variance loses few bits. A deviation times
  /// `scale` plus `offset` is standardised; until the row has been read, they hold the sums of the squares and of the
  /// deviations.
  struct row_state {
    float origin = 0, offset = 0, scale = 0;
  };

  [[nodiscard]] HEDDLE_DEVICE piece deviations(int index) const {
    const int k = index * piece::columns;
    piece values = piece::load(tiles_[k / tile::depth], k % tile::depth, false);
    values.zip([](float& x, const row_state& row) { x -= row.origin; }, rows_);
    if (k + piece::columns > inputs_)
      values.for_each([&](int /*row*/, int column, float& x) { x = k + column < inputs_ ? x : 0; });
    return values;
  }

  const tile* tiles_;
  int inputs_;
  block::row_values<row_state> rows_;
  piece kept_[reads_once ? pieces : 1];
};

}  // namespace heddle::detail
