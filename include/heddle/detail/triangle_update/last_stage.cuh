#pragma once

#include <heddle/detail/triangle_update/plane_norm.cuh>
#include <heddle/detail/triangle_update/resident_output.cuh>

// From o to y. At any width that takes three kernels: the gate's linear layer, norm_out, and the value's linear layer.

namespace heddle::detail {

/// Follows either linear layer. The gate's leaves `gate` and `residual` null.
template <class T, class Y>
struct output_epilogue {
  row_set<Y> to;
  row_set<const Y> gate = {};
  row_set<const T> residual = {};

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [this, &place, opened = place.open(to)](index_t column, auto& value) {
      if (gate.data != nullptr) apply_gate(value, place.load(place.open(gate), column), sigmoid{});
      if (residual.data != nullptr)
        value.zip([](auto& sum, auto term) { sum += term; }, place.load(place.open(residual), column));
      place.store(opened, value, column);
    };
  }

  HEDDLE_DEVICE void prefetch(index_t first_row, index_t first_output, int outputs) const {
    prefetch_panel(gate, first_row, first_output, outputs);
    prefetch_panel(residual, first_row, first_output, outputs);
  }
};

template <class T, class Y>
inline constexpr bool is_gated<output_epilogue<T, Y>> = false;

/// Cuts the rows of z, or of any view with its extents, into slabs that are views themselves.
class row_slabs {
 public:
  /// Each has at most `most` rows, which is at least 1.
  row_slabs(const shape& extents, index_t most) : extents_(extents), axis_(extents.rank - 2) {
    while (axis_ > 0 && inner_ * extents[axis_] <= most) inner_ *= extents[axis_--];
    step_ = ceil_div(extents[axis_], ceil_div(extents[axis_], most / inner_));
  }

  [[nodiscard]] index_t most_rows() const { return step_ * inner_; }

  /// The slab that starts at that row.
  template <class T>
  [[nodiscard]] row_set<T> of(const argument& view, index_t first) const {
    const row_set<T> whole = as_rows<T>(view);
    row_set<T> slab{whole[first].data, {}, whole.columns, whole.stride};
    slab.rows.append(smaller(step_, extents_[axis_] - first / inner_ % extents_[axis_]), view.stride[axis_]);
    for (int later = axis_ + 1; later < extents_.rank - 1; ++later)
      slab.rows.append(extents_[later], view.stride[later]);
    return slab;
  }

 private:
  shape extents_;
  int axis_;
  index_t inner_ = 1, step_ = 1;
};

template <class Arithmetic, class Y, class Tile, class T>
static void run_last_stage(gpu_context& call, const triangle_layers<T>& p,
                           const planes<const contraction_t<Arithmetic>>& o, const argument& z, const argument& y,
                           const spare_bytes& spare) {
  if constexpr (is_16_bit<Arithmetic>) {
    if (try_resident_output<Arithmetic>(call, p, o, as_rows<Y>(y))) return;
  }
  const bool is_in_place = z.data == y.data;
  const index_t row_bytes = last_stage_row_bytes<T>(p.channels(), p.hidden(), is_in_place);
  // An eighth is left for copies of the weights.
  const row_slabs slabs(z.extents, larger<index_t>(spare.size / 8 * 7 / larger<index_t>(row_bytes, 1), 1));
  const index_t used = slabs.most_rows() * row_bytes;
  call.with_scratch_from(spare.data + used, spare.size - used, [&] {
    for (index_t first = 0; first < p.shape.pairs() && call.ok();) {
      const row_set<const T> x = slabs.of<const T>(z, first);
      const row_set<Y> to = slabs.of<Y>(y, first);
      const matrix<T> m{reinterpret_cast<T*>(spare.data), x.rows.size, p.hidden(), scratch_pitch<T>(p.hidden()), 1};
      const matrix<Y> held{reinterpret_cast<Y*>(m.data + m.rows * m.row_stride), m.rows, x.columns,
                           scratch_pitch<T>(x.columns), 1};
      const row_set<Y> gate = is_in_place ? as_rows(held) : to;
      loop_over_layer<Arithmetic, Tile>(call, gated_layer<T>{{x, p.gate_input().norm}, p.out_gate, {}, {}},
                                        output_epilogue<T, Y>{gate});
      norm_planes(call, normed_planes(o, p.norm_out), first, m);
      loop_over_layer<Arithmetic, Tile>(
          call, gated_layer<T>{{as_rows(m).as_const(), {}}, p.out, {}, {}},
          output_epilogue<T, Y>{to, gate.as_const(), p.adds_residual ? x : row_set<const T>{}});
      first += m.rows;
    }
  });
}

}  // namespace heddle::detail
