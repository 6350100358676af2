#pragma once

#include <heddle/detail/pairwise_distance/store.cuh>

// The distances in scratch, a band of rows at a time, for the reductions that have no kernel of their own for a shape.

namespace heddle::detail {

/// What the distances are for, which says what to compile.
enum class band_use : std::uint8_t {
  any,
  neighbors,  ///< copies of a point must tie
  few_pairs,  ///< the method is thin, or a product in several chunks
};

/// How many rows of each set a band has. It may pass band_bytes to be as high as a tile, but not four times q's size.
template <class Real>
index_t rows_in_band(const pair_costs& costs) {
  index_t min_rows = 4;
  while (min_rows < smaller<index_t>(2 * costs.dimensions, 128)) min_rows *= 2;
  return costs.band_rows(costs.m * index_t{sizeof(Real)}, min_rows);
}

/// Calls visit(first_row, distances) for each band of `rows` rows, and returns true, unless any of the memory is
/// refused. Each row of the distances starts a packet.
template <index_t Dimensions, band_use Use, class Pairs, class Visit>
static bool for_each_band(gpu_context& call, spare_memory& memory, const Pairs& pairs, const pair_costs& costs,
                          distance_method method, index_t rows, const Visit& visit) {
  using real = typename Pairs::real;
  const index_t pitch = round_up<index_t>(costs.m, 4);
  real* const distances = memory.take<real>(costs.sets * rows * pitch);
  const auto for_each = [&](const auto& write) {
    for (index_t first = 0; first < costs.n; first += rows) {
      const index_t height = smaller(rows, costs.n - first);
      const matrix_set<real> d = dense_matrices(distances, costs.sets, height, pitch).part(0, 0, height, costs.m);
      write(first, pairs.band(first, height), d);
      visit(first, d);
    }
  };
  if (method == distance_method::thin) {
    const planned_thin<Pairs> work(memory, costs, rows);
    if (!memory.is_whole()) return false;
    for_each([&](index_t /*first*/, const Pairs& band, const matrix_set<real>& d) {
      store_thin(call, work, band, d, distance_itself{});
    });
  } else if (method == distance_method::product) {
    if constexpr (may_multiply<Dimensions, Pairs>) {
      const planned_expansion<Pairs> work(memory, pairs, costs, rows);
      if (!memory.is_whole()) return false;
      write_operands(call, work);
      for_each([&](index_t first, const Pairs& /*band*/, const matrix_set<real>& d) {
        store_expansion<Use == band_use::neighbors, Use == band_use::few_pairs>(call, work, first, d,
                                                                                distance_itself{});
      });
    }
  } else if constexpr (Use != band_use::few_pairs && !std::is_same_v<typename Pairs::metric_type, cosine>) {
    if (!memory.is_whole()) return false;
    for_each([&](index_t /*first*/, const Pairs& band, const matrix_set<real>& d) {
      store_tiles<4>(call, band, tile<64, 128>{}, d, distance_itself{});
    });
  }
  return true;
}

}  // namespace heddle::detail
