#pragma once

#include <heddle/block/accumulator.cuh>
#include <heddle/detail/gated_linear/problem.cuh>

// What a kernel hands to an epilogue along with its accumulators.

namespace heddle::detail {

/// The place of 64 rows and 64 outputs, for an epilogue.
template <class Real>
struct panel_place {
  using part = block::accumulator<Real, 64>;

  block::store_staging& staging;
  index_t row, column;

  template <class View>
  [[nodiscard]] HEDDLE_DEVICE part load(const View& view) const {
    return part::load(view, row, column);
  }

  template <class View>
  HEDDLE_DEVICE void store(const part& values, const View& view) const {
    values.store(staging, view, row, column);
  }
};

/// The mask of a warpgroup's 64 rows. Most masks hold only 0 and 1, and then need no multiplication.
template <class Real>
struct panel_mask {
  block::row_values<Real> factors;
  bool zeroes = false, scales = false;  ///< any of this warp's rows

  HEDDLE_DEVICE void apply(block::accumulator<Real, 64>& part) const {
    if (scales) part.zip([](Real& value, Real factor) { value *= factor; }, factors);
    if (zeroes) part.zip([](Real& value, Real factor) { value = factor == 0 ? 0 : value; }, factors);
  }
};

/// Making it only starts the loads.
template <class T>
class pending_mask {
  using bits = typename parameter_source<T>::bits;

 public:
  pending_mask() = default;

  HEDDLE_DEVICE pending_mask(const gated_layer<T>& layer, index_t first_row) {
    if (!layer.has_mask()) return;
    raw_ = block::row_values<bits>([&](int row) {
      return layer.mask.source.fetch(layer.mask.offset(smaller(first_row + row, layer.rows() - 1)));
    });
  }

  [[nodiscard]] HEDDLE_DEVICE panel_mask<accumulator_t<T>> get(const gated_layer<T>& layer) const {
    if (!layer.has_mask()) return {};
    bool zeroes = false;
    bool scales = false;
    const auto factors = raw_.map([&](int /*row*/, bits raw) {
      const auto factor = layer.mask.source.decode(raw, 1);
      zeroes = zeroes || factor == 0;
      scales = scales || (factor != 0 && factor != 1);
      return factor;
    });
    return {factors, any_lane(zeroes), any_lane(scales)};
  }

 private:
  block::row_values<bits> raw_;
};

}  // namespace heddle::detail
