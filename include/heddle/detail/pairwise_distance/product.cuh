#pragma once

#include <heddle/detail/pairwise_distance/operands.cuh>

// The main loop over the products of a band of p's points with all of q's.

namespace heddle::detail {

/// What an epilogue gets beside the sums of its 64 rows.
template <class Real>
struct product_tile {
  typename pair_loop<Real>::tile& place;  ///< whose rows count from the band's first
  block::row_values<point_summary<Real>> rows;
  const tile_summaries<Real>& columns;
};

/// For each consumer, those of its tile, and those of the tile before, which its slower warps may still read.
template <class Real>
using staged_summaries = tile_summaries<Real>[2][2];

template <class Real>
inline constexpr block::loop_options product_options{/*scans=*/false, /*may_split=*/false,
                                                     sizeof(staged_summaries<Real>), /*walks_rows=*/true};

/// All blocks reach a tile of q at about the same time, and would all wait for it to come from memory, where the
/// output's writes are queued. So each consumer asks L2 for a piece of a later one.
template <class Real>
HEDDLE_DEVICE void prefetch_columns(const typename pair_operands<Real>::side& q, index_t pitch,
                                    const typename pair_loop<Real>::tile& tile) {
  constexpr int columns = tile_summaries<Real>::size;
  constexpr int line = 128 / sizeof(pair_operand_t<Real>);
  constexpr unsigned pieces = 16;
  const index_t first = tile.first_column() + 2 * columns;
  if (first + columns > q.count) return;
  const int size = static_cast<int>(pitch) * (columns / pieces);
  const unsigned piece = static_cast<unsigned>(tile.first_row()) / 64 % pieces;
  const int at = thread_id() % warpgroup_size * line;
  if (at < size) prefetch(q.points + (tile.entry() * q.count + first) * pitch + piece * size + at);
}

/// The Epilogue has `real`; a `state` that lasts from tile to tile; `floods_cache`; is_needed(); and a call for each
/// tile.
template <class Epilogue, class Real = typename Epilogue::real>
static __global__ void __launch_bounds__(pair_loop<Real>::threads, 1)
    pair_product_kernel(const __grid_constant__ typename pair_loop<Real>::plan plan, summary_table<Real> of_p,
                        typename pair_operands<Real>::side q, index_t pitch, index_t first_row,
                        const __grid_constant__ Epilogue epilogue) {
  using loop = pair_loop<Real>;
  constexpr int wide = packet_size<Real>;
  wait_for_previous_kernel();
  launch_dependents();
  if (!epilogue.is_needed()) return;
  typename Epilogue::state state{};
  block::row_values<point_summary<Real>> rows;
  int parity = 0;
  loop::run(plan, [&](typename loop::tile& tile) {
    const int consumer = thread_id() / warpgroup_size;
    parity ^= 1;
    auto& columns = (*static_cast<staged_summaries<Real>*>(loop::extra_storage()))[consumer][parity];
    const auto* const from = reinterpret_cast<const Real*>(&q.summaries.tile_of(tile.entry(), tile.first_column()));
#pragma unroll
    for (int first = 0; first < 3 * columns.size; first += warpgroup_size * wide) {
      const int at = first + thread_id() % warpgroup_size * wide;
      if (at < 3 * columns.size) thread::copy_async<wide>(reinterpret_cast<Real*>(&columns) + at, from + at);
    }
    if (tile.has_new_rows()) {
      rows = decltype(rows)([&](int row) {
        return of_p.get(tile.entry(), first_row + smaller(tile.first_row() + row, plan.a.rows() - 1));
      });
    }
    if constexpr (Epilogue::floods_cache) prefetch_columns<Real>(q, pitch, tile);
    auto sums = tile.multiply();
    thread::wait_for_copies();
    sync_warpgroup(consumer);
    epilogue(product_tile<Real>{tile, rows, columns}, sums, state);
  });
}

template <class Real, class Epilogue>
static void multiply_pairs(gpu_context& call, const pair_operands<Real>& operands,
                           const typename pair_loop<Real>::plan& plan, index_t first_row, const Epilogue& epilogue) {
  call.launch(pair_product_kernel<Epilogue>, dependent(call, plan.grid()), plan, operands.sides[0].summaries,
              operands.sides[1], operands.pitch, first_row, epilogue);
}

}  // namespace heddle::detail
