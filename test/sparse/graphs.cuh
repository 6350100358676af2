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

/// What csr_transpose makes of a graph, as the option of a backward call.
inline auto transpose_of(trial& t, const graph& g) {
  const tensor owners = reference::edge_rows(g.offsets, g.columns.size());
  const tensor keys = tabulate(owners.extents, [&](index_t edge) { return owners[edge] >= 0 ? g.columns[edge] : -1; });
  const auto sorted = reference::coo_to_csr(keys, owners, g.nodes);
  return heddle::with_transpose{heddle::csr{t.input<int, 1>("the transpose's offsets", sorted.offsets, 0),
                                            t.input<int, 1>("the transpose's columns", sorted.columns, 0)},
                                t.input<int, 1>("order", sorted.order, 0)};
}

template <class At, class Transpose>
auto relocated(const At& at, const Transpose& of) {
  return heddle::with_transpose{heddle::csr{at(of.pattern.offsets), at(of.pattern.columns)}, at(of.order)};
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
