#pragma once

#include <heddle/detail/radius_neighbors/all_pairs.cuh>
#include <heddle/detail/radius_neighbors/in_index.cuh>

namespace heddle::detail {

/// Calls visit(write) for each edge of the row at a place, where write(outputs, edge) stores it; start(row) comes
/// first.
template <class Real, class Filter, class Start, class Visit>
void for_each_edge(const index_problem<Real, Filter>& problem, index_t place, const Start& start, const Visit& visit) {
  const row_query<Real> own = problem.at(place);
  start(own.row);
  const auto take = [&](const neighbor<Real>& near) {
    if (!problem.filter.keeps_on_host(own.row, near.index, compare_shifts(near.image, own.own_image))) return;
    visit([&](const auto& out, index_t edge) { out.write(edge, problem.index, own.query, near); });
  };
  if (!thread::for_each_neighbor(problem.index, own.query, own.cutoff, take))
    problem.faults.report(fault::images, own.row);
}

template <class Real, class Filter, class Start, class Visit>
void for_each_edge(const all_pairs_problem<Real, Filter>& problem, index_t row, const Start& start,
                   const Visit& visit) {
  start(row);
  const place_range columns = problem.columns_of(row);
  for (int j = columns.first; j < columns.end; ++j) {
    const Real distance = thread::distance<Real>(euclidean{}, problem.p.row(row), problem.q.row(j), problem.p.columns);
    if (!(distance <= problem.cutoff_of(row)) || !problem.filter.keeps_on_host(static_cast<int>(row), j, 0)) continue;
    visit([&](const auto& out, index_t edge) { out.write(edge, j, distance, problem.p.row(row), problem.q.row(j)); });
  }
}

template <class Problem>
void count_edges(cpu_context& call, const Problem& problem, index_t* counts) {
  for_each_index(call, problem.rows(), [&](index_t place) {
    index_t* count = nullptr;
    for_each_edge(
        problem, place, [&](index_t row) { *(count = counts + row) = 0; }, [&](const auto& /*write*/) { ++*count; });
  });
}

template <class Problem, class Outputs>
void fill_edges(cpu_context& call, const Problem& problem, const Outputs& out) {
  for_each_index(call, problem.rows(), [&](index_t place) {
    edge_range room;
    const auto store = [&](const auto& write) {
      if (room.begin < room.end) write(out, room.begin++);
    };
    for_each_edge(problem, place, [&](index_t row) { room = out.room_for(row); }, store);
  });
}

}  // namespace heddle::detail
