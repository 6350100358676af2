#pragma once

#include <cmath>
#include <heddle/radius_neighbors.cuh>

#include "reference/radius.hpp"
#include "support/cases.cuh"

namespace test {

using edge_list = std::vector<reference::edge>;

/// Multiples of 1/16, so that no difference, square or image is rounded, and many pairs lie exactly at a cutoff.
inline tensor on_grid(trial& t, const shape& extents, double low, double high) {
  tensor result = t.uniform(extents, low, high);
  for (double& each : result.values) each = std::round(each * 16) / 16;
  return result;
}

/// One set, and one cutoff.
inline reference::space one_set(const tensor& p, const tensor& q, double cutoff, const tensor& cell = {},
                                int reach = 0) {
  const auto whole = [](const tensor& points) { return list({0, static_cast<double>(points.extents[0])}); };
  return {p, q, tensor({p.extents[0]}, cutoff), whole(p), whole(q), cell, reach};
}

inline tensor cell_of(index_t dimensions, std::vector<double> edges) {
  return {{1, dimensions, dimensions}, std::move(edges)};
}

template <class Keeps>
edge_list only(edge_list edges, const Keeps& keeps) {
  edges.erase(std::remove_if(edges.begin(), edges.end(), std::not_fn(keeps)), edges.end());
  return edges;
}

inline bool is_not_loop(const reference::edge& e) { return e.row != e.column || e.shift != std::array<int, 3>{}; }

inline bool is_in_half(const reference::edge& e) {
  return e.row < e.column || (e.row == e.column && e.shift >= std::array<int, 3>{});
}

inline tensor offsets_of(const edge_list& edges, index_t rows) {
  tensor offsets({rows + 1});
  for (const reference::edge& each : edges) ++offsets[each.row + 1];
  std::partial_sum(offsets.values.begin(), offsets.values.end(), offsets.values.begin());
  return offsets;
}

/// The outputs of a call, with room for so many edges.
template <class T, class Index = int>
struct edge_arrays {
  edge_arrays(trial& t, index_t rows, index_t edges, index_t dimensions)
      : t(t),
        offsets(t.output<Index, 1>("result.offsets", {rows + 1})),
        columns(t.output<Index, 1>("result.columns", {edges})),
        distances(t.output<T, 1>("edge_distances", {edges})),
        displacements(t.output<T, 2>("edge_displacements", {edges, dimensions})),
        shifts(t.output<Index, 2>("edge_shifts", {edges, dimensions})) {}

  [[nodiscard]] auto pattern() const { return heddle::csr{offsets, columns}; }

  /// Calls run(options...) with all three outputs of geometry.
  template <class Run>
  void with_geometry(const Run& run) const {
    run(heddle::edge_distances{distances}, heddle::edge_displacements{displacements}, heddle::edge_shifts{shifts});
  }

  /// In the order in which they were written. Shifts are only read if `has_shifts`.
  [[nodiscard]] edge_list read(bool has_shifts) const {
    const index_t k = displacements.extent(1);
    if (columns.size() == 0) return {};
    const tensor starts = t.result(offsets);
    const tensor found[] = {t.result(columns), t.result(distances), t.result(displacements), t.result(shifts)};
    edge_list edges;
    for (index_t e = 0, row = 0; e < found[0].size() && static_cast<double>(e) < starts.values.back(); ++e) {
      while (starts[row + 1] <= static_cast<double>(e)) ++row;
      const auto vector = found[2].values.begin() + e * k;
      reference::edge& each = edges.emplace_back(
          reference::edge{row, static_cast<index_t>(found[0][e]), {}, {vector, vector + k}, found[1][e]});
      for (index_t c = 0; has_shifts && c < k; ++c) each.shift[c] = static_cast<int>(found[3][e * k + c]);
    }
    return edges;
  }

  /// Each row holds the expected edges in some order, and nothing else was written.
  void check(const edge_list& expected, bool has_geometry) const {
    REQUIRE(t.matches(offsets, offsets_of(expected, offsets.extent(0) - 1), exactly));
    if (expected.empty()) return;
    edge_list found = read(has_geometry && displacements.extent(1) <= 3);
    std::sort(found.begin(), found.end());
    const auto is_same = [&](const reference::edge& a, const reference::edge& b) {
      if (!has_geometry) return a.column == b.column;
      return a.key() == b.key() && a.displacement == b.displacement &&
             std::abs(a.distance - b.distance) <= 2 * roundoff<T> * b.distance;
    };
    const auto wrong = std::mismatch(found.begin(), found.end(), expected.begin(), is_same).first - found.begin();
    CHECK(wrong == static_cast<index_t>(expected.size()));
    CHECK(t.matches(columns, t.result(columns), exactly));
  }

  trial& t;
  output_view<Index, 1> offsets, columns;
  output_view<T, 1> distances;
  output_view<T, 2> displacements;
  output_view<Index, 2> shifts;
};

/// Checks the call that takes everything from views, with and without geometry. If p equals q, they are one array.
template <class T, class Executor, class... Options>
void check_space(const Executor& on, trial& t, const reference::space& given, const edge_list& expected,
                 Options... options) {
  const index_t k = given.p.extents[1];
  const auto p = t.input<T, 2>("p", given.p, 0);
  const auto p_offsets = t.input<int, 1>("p_offsets", given.p_offsets, 0);
  const bool is_own = given.p.values == given.q.values && given.p_offsets.values == given.q_offsets.values;
  const auto q = is_own ? p : t.input<T, 2>("q", given.q, 0);
  const heddle::segments sets{p_offsets, is_own ? p_offsets : t.input<int, 1>("q_offsets", given.q_offsets, 0)};
  const auto cutoffs = t.input<T, 1>("cutoff", given.cutoffs, 0);
  const tensor edges = given.cells.size() > 0 ? given.cells : tensor({given.p_offsets.size() - 1, k, k});
  const heddle::unit_cells cells{t.input<T, 3>("unit_cells", edges, 0)};
  const edge_arrays<T> full(t, p.extent(0), static_cast<index_t>(expected.size()), k);
  full.with_geometry([&](auto... geometry) {
    heddle::radius_neighbors(on, p, q, cutoffs, full.pattern(), sets, cells, geometry..., options...);
  });
  full.check(expected, /*has_geometry=*/true);

  const edge_arrays<T> plain(t, p.extent(0), static_cast<index_t>(expected.size()), k);
  heddle::radius_neighbors(on, p, q, cutoffs, plain.pattern(), sets, cells, options...);
  CHECK(t.matches(plain.offsets, t.result(full.offsets), exactly));
  if (!expected.empty()) CHECK(t.matches(plain.columns, t.result(full.columns), exactly));
}

template <class T = float, class Executor>
void check_space(const Executor& on, trial& t, const reference::space& given) {
  check_space<T>(on, t, given, reference::edges_within(given));
}

}  // namespace test
