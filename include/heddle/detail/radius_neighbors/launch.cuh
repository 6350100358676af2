#pragma once

#include <heddle/detail/common/index_build.cuh>
#include <heddle/detail/common/scan.cuh>
#include <heddle/detail/radius_neighbors/arguments.cuh>
#include <heddle/detail/radius_neighbors/cpu.cuh>

// The family's launchers, on both executors.

namespace heddle::detail {

/// Step on each set.
struct check_set {
  set_offsets sets;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t set) const {
    if (!sets.is_valid(set)) faults.report(fault::segment, set);
  }
};

template <class Context>
static void check_sets(Context& call, const set_offsets& sets) {
  if (sets.may_be_broken()) for_each_index(call, sets.sets, check_set{sets, call.faults(reporter::radius_neighbors)});
}

template <class Context, class Problem, class Request>
static void write_edges(Context& call, const Problem& problem, const Request& request) {
  const auto out = request.outputs();
  const index_t counted = Request::keeps_offsets ? 0 : problem.rows();
  const auto ends = call.template scratch<index_t>(counted);
  if constexpr (!Request::keeps_offsets) {
    count_edges(call, problem, ends.get());
    running_sums(call, ends.get(), counted);
  }
  for_each_index(
      call, out.offsets.size,
      write_offset<typename Request::offset>{ends.get(), Request::keeps_offsets, out.offsets,
                                             Request::has_columns ? out.columns.size : largest_finite<index_t>,
                                             call.faults(reporter::radius_neighbors)});
  if constexpr (Request::has_columns) fill_edges(call, problem, out);
}

/// Only the GPU gains from queries that are adjacent in space.
inline bool sorts_queries(const gpu_context& call, index_t rows, index_t points) {
  return queries_in_warp(call.device(), rows) > 2 && points >= min_sorted_points;
}
inline bool sorts_queries(const cpu_context& /*call*/, index_t /*rows*/, index_t /*points*/) { return false; }

/// Calls use(log), with a log if there are rows enough to gain from one.
template <class Use>
static void with_log(gpu_context& call, index_t rows, index_t edges, const Use& use) {
  spare_memory memory(call, /*in_graphs=*/true);
  use(edges > 0 && queries_in_warp(call.device(), rows) == warp_size ? search_log(memory, rows, edges) : search_log());
}

template <class Use>
void with_log(cpu_context& /*call*/, index_t /*rows*/, index_t /*edges*/, const Use& use) {
  use(search_log());
}

template <class Context, class Real, class Request>
static void search_index(Context& call, const spatial_points<Real>& p, bool is_own, const spatial_index<Real>& index,
                         const Request& request) {
  using problem = index_problem<Real, decltype(request.filter)>;
  const fault_sink faults = call.faults(reporter::radius_neighbors);
  const auto out = request.outputs();
  const index_t logged = Request::keeps_offsets || out.has_geometry ? 0 : out.columns.size;
  const auto search = [&](const int* order) {
    with_log(call, p.size(), logged, [&](const search_log& log) {
      write_edges(call, problem{index, p, order, is_own, request.cutoffs(), request.filter, faults, log}, request);
    });
  };
  if (!is_own) check_sets(call, p.sets);
  with_curve_order(call, p, index_access::tree(index).sets, !is_own && sorts_queries(call, p.size(), index.size()),
                   search);
}

/// Dimensions is the points' if the view's type fixes it, else -1.
template <index_t Dimensions, class Context, class Real, class Request>
static void search_points(Context& call, const spatial_points<Real>& p, const spatial_points<Real>& q,
                          [[maybe_unused]] const cell_source<Real>& cells, const Request& request) {
  if constexpr (Dimensions <= 3) {
    if (p.all.first.columns <= 3) {
      const std::size_t bytes = spatial_index<Real>::bytes(q.size(), q.sets.sets);
      const auto memory = call.template scratch<char>(static_cast<index_t>(bytes));
      const spatial_index<Real> index(memory.get(), bytes, q.size(), q.sets.sets);
      fill_index(call, q, cells, index, call.faults(reporter::radius_neighbors));
      search_index(call, p, p == q, index, request);
    }
  }
  if constexpr (Dimensions < 0 || Dimensions > 3) {
    if (p.all.first.columns > 3) {
      check_sets(call, p.sets);
      check_sets(call, q.sets);
      write_edges(call,
                  all_pairs_problem<Real, decltype(request.filter)>{p.all.first, q.all.first, p.sets, q.sets,
                                                                    request.cutoffs(), request.filter},
                  request);
    }
  }
}

}  // namespace heddle::detail
