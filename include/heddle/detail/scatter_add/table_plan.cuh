#pragma once

#include <optional>

#include <heddle/core/device.cuh>
#include <heddle/detail/common/boxes.cuh>
#include <heddle/detail/scatter_add/problem.cuh>

// How a scatter is cut up for tables in shared memory, and the tuning table of that. A tile is some lines that are
// adjacent along the outer and inner axes, and a job is one chunk of a tile's terms.

namespace heddle::detail {

inline constexpr int scatter_table_bits = 16;
inline constexpr int most_table_warps = 16;
inline constexpr int table_terms_in_flight = 8;

struct table_tile {
  index_t outer, inner;  ///< its first line
  int outer_count, inner_count;
};

struct table_plan {
  index_t outer, length, inner;  ///< of x
  int outer_in_tile;
  box_shape terms, targets;  ///< of a job
  int slots, slot_bits, warps;
  index_t tiles, chunks;
  divisor by_tiles, by_inner_tiles;

  [[nodiscard]] HEDDLE_DEVICE table_tile tile(index_t number) const {
    const auto [o, i] = by_inner_tiles.divide(number);
    return {o * outer_in_tile, i * terms.width, count_before(outer, o * outer_in_tile, outer_in_tile),
            count_before(inner, i * terms.width, terms.width)};
  }
};

/// For x of [outer, length, inner], and lines of so many targets whose sums take `bytes` each.
inline std::optional<table_plan> plan_tables(index_t outer, index_t length, index_t inner, index_t targets, int bytes,
                                             const device_state& device) {
  constexpr index_t bytes_for_warp = 8192;  // so that a multiprocessor holds enough warps
  constexpr index_t terms_for_warp = 1024;
  constexpr index_t most_terms = 1 << 17;  // of a job, which bounds the rounding errors
  constexpr index_t most_targets_for_term = 16;
  const index_t most_slots = smaller(device.shared_bytes_per_block / bytes, 1 << scatter_table_bits);
  // A table is cleared and scanned whole, which is a waste if a large y gets few terms.
  const bool is_sparse = targets > most_targets_for_term * length && outer * targets * inner > 1 << 20;
  if (targets == 0 || targets > most_slots || is_sparse) return {};

  // A whole warp's width of lines needs no merging, and a quarter of that still reads whole sectors.
  index_t width = smaller<index_t>(inner, warp_size);
  while (width * targets > most_slots || (width > 8 && width * targets * bytes > 4 * bytes_for_warp)) {
    width = ceil_div<index_t>(width, 2);
  }
  const index_t inner_tiles = ceil_div(inner, width);
  const index_t spread = outer * inner_tiles / (4 * device.multiprocessors);
  const index_t fitting = smaller(bytes_for_warp / (bytes * width * targets), 2 * terms_for_warp / (width * length));
  const index_t lines = larger<index_t>(smaller(smaller(outer, spread), fitting), 1);
  const index_t slots = lines * targets * width;
  const index_t warps = smaller<index_t>(ceil_div(slots * bytes, bytes_for_warp), most_table_warps);
  const index_t tiles = ceil_div(outer, lines) * inner_tiles;

  // A chunk's table goes through memory twice, so it should have several terms for each slot.
  const index_t terms = length * width;
  const index_t enough_jobs = index_t{4} * most_table_warps * device.multiprocessors / warps;
  const index_t worthwhile = terms / (tiles < device.multiprocessors ? larger(terms_for_warp / 4 * warps, slots)
                                                                     : larger(terms_for_warp * warps, 4 * slots));
  const index_t wanted = larger(smaller(enough_jobs / tiles, worthwhile), ceil_div(terms, most_terms));
  const index_t chunk = ceil_div(length, wanted);
  // A block adds about 400 terms a microsecond, so a few long jobs take longer than a sort of all the terms.
  const index_t sort_microseconds = 30 + outer * length * inner / 25000;
  if (lines * chunk * width / 400 > sort_microseconds) return {};
  return table_plan{outer,
                    length,
                    inner,
                    static_cast<int>(lines),
                    {lines, chunk, width},
                    {lines, targets, width},
                    static_cast<int>(slots),
                    32 - __builtin_clz(static_cast<unsigned>(larger<index_t>(slots - 1, 1))),
                    static_cast<int>(warps),
                    tiles,
                    ceil_div(length, chunk),
                    divisor(tiles),
                    divisor(inner_tiles)};
}

template <class T, class Y, class Index>
struct table_scatter {
  using index = Index;

  table_plan plan;
  box_view<const T> x;
  box_view<const Index> indices;
  box_view<Y> y;
  index_rule rule;
  bool shares_indices;
  accumulator_t<T>* parts = nullptr;  ///< [chunks, tiles, slots], if there are several chunks

  /// The target of a job's term whose index is not one as it stands.
  [[nodiscard]] __device__ __noinline__ int resolve(index_t stored, table_tile tile, index_t first_term,
                                                    int position) const {
    const box_place at = plan.terms.place(position);
    const index_t j = first_term + at.j;
    const index_t place = ((tile.outer + at.o) * plan.length + j) * plan.inner + tile.inner + at.i;
    return static_cast<int>(rule.resolve(stored, shares_indices ? j : place));
  }
};

template <class T, class Y, class Indices>
auto plan_table_scatter(const scatter_problem<T, Y, Indices, absent>& problem, const device_state& device) {
  const auto x = as_box(problem.x);
  const auto indices = as_box(problem.indices);
  const auto y = as_box(problem.y);
  using scatter = table_scatter<T, Y, std::decay_t<decltype(*indices->data)>>;
  const auto plan = plan_tables(problem.x.outer.size, problem.x.length, problem.x.inner.size, problem.y.length,
                                sizeof(accumulator_t<T>), device);
  if (!plan || !x || !indices || !y || !x->reaches(plan->outer_in_tile, plan->terms) ||
      !indices->reaches(plan->outer_in_tile, plan->terms) || !y->reaches(plan->outer_in_tile, plan->targets)) {
    return std::optional<scatter>{};
  }
  return std::optional{scatter{*plan, *x, *indices, *y, problem.rule, !is_per_element<Indices>}};
}

}  // namespace heddle::detail
