#pragma once

#include "reference/sparse.hpp"
#include "sparse/spmm_problem.cuh"
#include "support/audited_allocator.hpp"

// What the tests of the sparse calls have in common.
namespace test {

/// Numbers of edges on either side of most_unbalanced_edges.
inline constexpr index_t few_edges = 500;
inline constexpr index_t many_edges = 18000;

/// A rectangular graph with hubs, runs of empty rows, and three unused edges at either end.
inline graph skewed_graph(trial& t, index_t edges) { return random_graph(t, skewed_degrees(t, edges), 99, 3); }

inline index_t rows_of(const graph& g) { return g.offsets.size() - 1; }

/// Calls check(trial, graph) for a small and a large skewed graph in several layouts.
template <class Executor>
void for_each_graph(const Executor& on, const std::function<void(trial&, graph)>& check) {
  for (const index_t edges : {few_edges, many_edges}) {
    for (const storage kind : {storage::packed, storage::sliced, storage::mixed}) {
      trial t(on, kind);
      check(t, skewed_graph(t, edges));
    }
  }
}

// Each of these spoils a skewed graph, and returns what the report must say.

inline std::string spoil_column(graph& g, double bad) {
  const index_t edge = g.columns.size() / 2;
  g.columns[edge] = bad;
  return "columns[" + std::to_string(edge) + "]";
}

inline std::string spoil_offsets(graph& g) {
  g.offsets[rows_of(g) / 2] = -1;
  return "lie outside the edges";
}

/// Makes a call, which must report `fault` unless that is empty.
template <class Executor>
void expect(const Executor& on, const std::string& fault, const action& call) {
  if (fault.empty()) {
    call();
  } else {
    CHECK(reports_bad_data(on, call, {fault}));
  }
}

template <class Index = std::int32_t>
auto pattern_of(trial& t, const graph& g) {
  return heddle::csr{t.input<Index, 1>("offsets", g.offsets, 0), t.input<Index, 1>("columns", g.columns, 0)};
}

/// The bytes of scratch that call(executor) takes.
template <class Call>
index_t scratch_of(const heddle::gpu& on, const Call& call) {
  audited_allocator allocator(on.stream());
  call(on.with_allocator(allocator));
  CHECK(allocator.balanced());
  return static_cast<index_t>(allocator.bytes_handed_out());
}

}  // namespace test
