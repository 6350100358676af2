#pragma once

// The points within a cutoff of each other, and the spatial index that finds them.

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/radius_neighbors/launch.cuh>
#include <heddle/functors/neighbor_lists.cuh>
#include <heddle/functors/spatial_index.cuh>

namespace heddle {

/// Fills a spatial index with the points q, for radius_neighbors and the pieces that search. `q` is `[m, k]`, for k up
/// to 3. The index must have been constructed for m points and for the number of sets.
///
/// Options:
/// - `orthorhombic_box`, `triclinic_box` or `unit_cells` makes the space periodic.
/// - `segments` cuts the points into sets. Only its offsets for q are read.
/// - `std::nothrow`.
///
/// Scratch is 24 bytes for each point, and CUB's workspace for a sort.
template <class Executor, class Q, class Real, class... Options>
static detail::result_t<Options...> build_index(const Executor& on, const Q& q, const spatial_index<Real>& index,
                                                const Options&... options) {
  using namespace detail;
  allow_options<any_cell, any_segments>(options...);
  static_assert(is_view<Q>, "heddle::build_index: q must be a view");
  context_t<Executor> call(on, "build_index");
  const point_argument<Real> points(call, "q", q);
  const point_argument<Real> memory(call, "index", index);
  const segment_arguments sets(call, find_option<any_segments>(options...));
  const cell_argument<Real> cells(call, find_option<any_cell>(options...), points, sets.count());
  call.require(points.dimensions <= 3, points.given, " has more than the 3 dimensions of an index");
  call.require(index.size() == points.rows && index.sets() == sets.count(), "index is for ", index.size(),
               " points in ", index.sets(), " sets, but there are ", points.rows, " in ", sets.count());
  if (call.admit({points.given, sets.q_offsets, cells.given}, {memory.given})) {
    fill_index(call, points.in_sets(sets.q_offsets, sets.count()), cells.source, index,
               call.faults(reporter::build_index));
  }
  return conclude<Options...>(call.outcome());
}

/// Lists the points of q that lie at most `cutoff` from each point of p, as a CSR pattern. `p` is `[n, k]` and `q` is
/// `[m, k]`. The cutoff is a number, or a view with one for each row. In a periodic cell, each image within the cutoff
/// is an edge.
///
/// `result.offsets` has n + 1 entries. If there are more edges than `result.columns` has room for, it gets the first of
/// them, the offsets still count them all, and that is reported as bad data. If the columns are `not_wanted`, the call
/// only counts.
///
/// In place of q it takes a built heddle::spatial_index, which has its own cells. That index may stand for p too.
///
/// Options:
/// - `orthorhombic_box`, `triclinic_box` or `unit_cells` makes the space periodic.
/// - `segments`, `exclude_self`, `half_list` and `where{f}` leave pairs out.
/// - `edge_distances`, `edge_displacements` and `edge_shifts` are further outputs.
/// - `keep_offsets` reuses the counts of an earlier call.
/// - `std::nothrow`.
///
/// Scratch is 8 bytes for each row. In up to three dimensions it also holds an index unless you give one, 24 bytes for
/// each point to sort, and at most 600 bytes for each row that spare a second search. docs/radius_neighbors.md gives
/// the details, the order of a row and the limits.
template <class Executor, class P, class Q, class Cutoff, class Offsets, class Columns, class... Options>
static detail::result_t<Options...> radius_neighbors(const Executor& on, const P& p, const Q& q, const Cutoff& cutoff,
                                                     const csr<Offsets, Columns>& result, const Options&... options) {
  using namespace detail;
  using Real = typename coordinate_of<Q>::type;
  allow_options<any_cell, any_segments, exclude_self_t, half_list_t, where<absent>, edge_distances<absent>,
                edge_displacements<absent>, edge_shifts<absent>, keep_offsets_t>(options...);
  static_assert(is_spatial_index<Q> || !is_spatial_index<P>,
                "heddle::radius_neighbors: p may only be an index if q is");
  static_assert(!is_spatial_index<Q> || !has_option<any_cell, Options...>,
                "heddle::radius_neighbors: an index has the cells that build_index gave it");
  constexpr bool where_fits = is_callable<Executor, function_t<where, Options...>, index_t, index_t>();
  static_assert(where_fits,
                "heddle::radius_neighbors: where's function must take (index_t i, index_t j)" HEDDLE_ON_THE_EXECUTOR);
  context_t<Executor> call(on, "radius_neighbors");
  const point_argument<Real> these(call, "p", p);
  const point_argument<Real> those(call, "q", q);
  const segment_arguments sets(call, find_option<any_segments>(options...));
  const cell_argument<Real> cells(call, find_option<any_cell>(options...), those, sets.count());
  const edge_request<Real, Offsets, Columns, Options...> request(call, these, cutoff, result, options...);
  if constexpr (is_spatial_index<P>) {
    call.require(p.memory() == q.memory() && p.size() == q.size(), "p and q must be the same index");
  } else if constexpr (is_spatial_index<Q>) {
    call.require(these.dimensions <= 3, these.given, " has more than the 3 dimensions of an index");
    call.require(q.sets() == sets.count(), "the index has ", q.sets(), " sets, but p has ", sets.count());
  } else {
    call.require_shape(those.given, these.given.extents.with(0, those.rows), these.given);
  }

  if constexpr (where_fits) {
    if (call.admit({these.given, those.given, request.each_cutoff, sets.p_offsets, sets.q_offsets, cells.given},
                   {request.offsets, request.columns, request.distances, request.displacements, request.shifts})) {
      const spatial_points<Real> rows = these.in_sets(sets.p_offsets, sets.count());
      if constexpr (is_spatial_index<Q>) {
        search_index(call, rows, is_spatial_index<P>, q, request);
      } else {
        search_points<static_last_extent<Q>>(call, rows, those.in_sets(sets.q_offsets, sets.count()), cells.source,
                                             request);
      }
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
