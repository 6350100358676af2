#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/triangle_update/scratch.cuh>

// From z to a and b: gated_linear's kernels, with an epilogue that writes planes.

namespace heddle::detail {

template <class Operand>
struct planes_epilogue {
  row_set<Operand> planes;  ///< with a row for each of the kernel's positions

  static bool has_whole_rows() { return true; }

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [&place, to = place.open_columns(planes)](index_t column, auto& value, auto& gate, const auto& mask,
                                                     const auto&... before_store) {
      apply_gate(value, gate, sigmoid{});
      mask.apply(value);
      (before_store(), ...);
      place.store(to, value, column);
    };
  }
};

/// Step (plane, entry): zeros the ends of a plane's n lines, and then the lines after those.
template <class T>
struct clear_padding {
  T* planes;
  plane_shape shape;
  divisor by_entries, by_gap;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const auto [plane, entry] = by_entries.divide(at);
    const index_t line = smaller(by_gap.divide(entry).quotient + 1, shape.n);
    planes[plane * shape.size() + line * shape.n + entry] = convert<T>(0.F);
  }
};

template <class Arithmetic, class Tile, class T>
static void run_first_stage(gpu_context& call, const triangle_layers<T>& p, const triangle_planes<Arithmetic>& to) {
  using operand = operand_t<Arithmetic>;
  using epilogue = planes_epilogue<operand>;
  if (to.o().count() == 0 || p.shape.n == 0) return;
  if constexpr (is_16_bit<Arithmetic>) {
    const cuda::std::array<epilogue, 2> both{epilogue{to.factor(0).by_position()},
                                             epilogue{to.factor(1).by_position()}};
    if (try_resident<Arithmetic>(call, p.first_stack(), both)) return;
  }
  call.with_scratch_from(to.first_spare().data, to.first_spare().size, [&] {
    for (int i = 0; i < 2; ++i)
      loop_over_layer<Arithmetic, Tile>(call, p.first_layers()[i], epilogue{to.factor(i).by_pair()});
  });
  const index_t entries = p.shape.size() - p.shape.n * p.shape.n;
  if (entries == 0 || p.shape.is_small()) return;
  for_each_index(
      call, 2 * to.o().count() * entries,
      clear_padding<operand>{to.factor(0).data, p.shape, divisor(entries), divisor(p.shape.order - p.shape.n)});
}

}  // namespace heddle::detail
