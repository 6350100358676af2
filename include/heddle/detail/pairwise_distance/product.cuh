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

/// The Epilogue has `real`; a `state` that lasts from tile to tile; is_needed(); and a call for each tile.
template <class Epilogue, class Real = typename Epilogue::real>
static __global__ void __launch_bounds__(pair_loop<Real>::threads, 1)
    pair_product_kernel(const __grid_constant__ typename pair_loop<Real>::plan plan, summary_table<Real> of_p,
                        summary_table<Real> of_q, index_t first_row, const __grid_constant__ Epilogue epilogue) {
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
    const auto* const from = reinterpret_cast<const Real*>(&of_q.tile_of(tile.entry(), tile.first_column()));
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
              operands.sides[1].summaries, first_row, epilogue);
}

}  // namespace heddle::detail
