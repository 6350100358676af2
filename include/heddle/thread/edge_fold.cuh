#pragma once

#include <cuda/std/array>
#include <type_traits>

#include <heddle/thread/feature_slice.cuh>

// A fold says what one lane does with a graph's edges. block::csr_fold runs it on a tile, and fold_edges on a graph.

namespace heddle::thread {

/// The state of a fold that reduces nothing, and only visits the edges.
struct no_state {};

/// An edge as a fold sees it. One that is not good is bad data, or padding. Its other members then mean nothing, but
/// for the row and edge of one that is passed to the add() of a fold with no state.
template <class Column, class Prepared>
struct fold_edge {
  index_t row, edge;
  Column column;
  Prepared prepared;

  [[nodiscard]] HEDDLE_DEVICE bool is_good() const { return column >= 0; }
};

/// N edges whose loads are in flight together.
template <class Edge, int N>
struct edge_batch {
  static constexpr int size = N;

  Edge edges[N];

  HEDDLE_DEVICE const Edge& operator[](int i) const { return edges[i]; }

  /// An array of read(edge) for each edge, with zeros for those that are not good. The fast path spares a whole batch
  /// of good ones its predicates and zeros, but takes more code and registers.
  template <bool HasFastPath = true, class Read>
  HEDDLE_DEVICE auto load(Read read) const {
    cuda::std::array<std::decay_t<decltype(read(edges[0]))>, N> loaded{};
    if constexpr (HasFastPath) {
      decltype(Edge::column) signs = 0;
#pragma unroll
      for (const Edge& each : edges) signs |= each.column;
      if (signs >= 0) {
#pragma unroll
        for (int i = 0; i < N; ++i) loaded[i] = read(edges[i]);
        return loaded;
      }
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (edges[i].is_good()) loaded[i] = read(edges[i]);
    }
    return loaded;
  }
};

/// The base of a fold, with the members that it need not define again. A row has some number of States, which are
/// spread over groups of lanes as a feature_slice<Items, Packed>. A fold adds these members:
///
///     // Starts the loads of an edge_batch. Returns anything whose operator[] gives a term for each edge.
///     template <class Batch> auto terms(const Batch& edges) const;
///     // Called once for each edge. With a state it may also be called for padding, on states that are thrown away.
///     template <class Term, class Edge> void add(states& row, const Term& term, const Edge& edge) const;
template <class State, int Items = 1, bool Packed = false>
struct edge_fold {
  using state = State;
  using states = State[Items];
  using slice = feature_slice<Items, Packed>;
  using prepared = no_state;  ///< if not, its size must be a power of two

  static constexpr int in_flight = 4;            ///< the most edges in a batch: 1, 2, 4 or 8
  static constexpr int blocks_per_sm = 2;        ///< of 256 threads, which limits the registers
  static constexpr bool reads_rows = true;       ///< whether terms() or add() use an edge's row
  static constexpr bool reads_edges = true;      ///< its number
  static constexpr bool reads_columns = true;    ///< and its column, or whether it is good
  static constexpr bool is_cooperative = false;  ///< whether all 32 lanes must call terms() together, for shuffles

  /// As for a reducer.
  [[nodiscard]] HEDDLE_DEVICE State identity() const { return {}; }
  [[nodiscard]] HEDDLE_DEVICE State combine(const State& a, const State& b) const { return a + b; }

  /// What an edge's lanes share. In a tile, only one thread works it out, so it must not depend on the lane.
  [[nodiscard]] HEDDLE_DEVICE no_state prepare(index_t /*row*/, index_t /*column*/, index_t /*edge*/) const {
    return {};
  }
};

}  // namespace heddle::thread

namespace heddle::detail {

template <class Fold>
inline constexpr bool has_state = !std::is_same_v<typename Fold::state, thread::no_state>;

template <class Fold>
HEDDLE_DEVICE void clear_states(const Fold& fold, typename Fold::states& all) {
#pragma unroll
  for (auto& each : all) each = fold.identity();
}

template <class State, int Items>
HEDDLE_DEVICE void copy_states(State (&to)[Items], const State (&from)[Items]) {
#pragma unroll
  for (int i = 0; i < Items; ++i) to[i] = from[i];
}

template <class Fold>
HEDDLE_DEVICE void prepend_states(const Fold& fold, typename Fold::states& to, const typename Fold::states& earlier) {
#pragma unroll
  for (int i = 0; i < Fold::slice::items; ++i) to[i] = fold.combine(earlier[i], to[i]);
}

// Columns are anything with operator[]. They may also check what that gives, and give the edges other numbers.

template <class Columns, class = void>
inline constexpr bool resolves_columns = false;
template <class Columns>
inline constexpr bool resolves_columns<Columns, std::void_t<decltype(&Columns::resolve)>> = true;

template <class Columns, class = void>
struct edge_number {
  using type = absent;
};
template <class Columns>
struct edge_number<Columns, std::void_t<typename Columns::edge_number>> {
  using type = typename Columns::edge_number;
};

template <class Columns, class Column>
HEDDLE_HOST_DEVICE Column resolve_column([[maybe_unused]] const Columns& columns, Column stored,
                                         [[maybe_unused]] index_t position) {
  if constexpr (resolves_columns<Columns>) {
    return columns.resolve(stored, position);
  } else {
    return stored;
  }
}

template <class Columns>
HEDDLE_HOST_DEVICE index_t edge_at([[maybe_unused]] const Columns& columns, index_t position) {
  if constexpr (is_absent<typename edge_number<Columns>::type>) {
    return position;
  } else {
    return columns.order[position];
  }
}

}  // namespace heddle::detail
