#pragma once

#include <cuda/std/array>
#include <type_traits>

#include <heddle/thread/feature_slice.cuh>

namespace heddle::thread {

/// The state of a fold that reduces nothing, and only visits the edges.
struct no_state {};

/// An edge as a fold sees it.
///
/// If is_good() is false, the edge is either bad data or padding that fills up a batch, and its members mean nothing.
/// There is one exception: the `add` of a fold with no state never gets padding, so `row` and `edge` are valid there.
///
/// @tparam Column The integer type of the graph's columns.
/// @tparam Prepared The fold's `prepared` type.
template <class Column, class Prepared>
struct fold_edge {
  index_t row;        ///< The row that owns the edge.
  index_t edge;       ///< Its position in the graph's array of columns.
  Column column;      ///< The column that it points to; negative for bad data and padding.
  Prepared prepared;  ///< What the fold's `prepare` returned for it.

  /// Whether it is a real edge with a valid column.
  [[nodiscard]] HEDDLE_DEVICE bool is_good() const { return column >= 0; }
};

/// A few edges whose loads are issued together, to hide the latency of memory.
///
/// @tparam Edge A fold_edge.
/// @tparam N The number of edges.
template <class Edge, int N>
struct edge_batch {
  static constexpr int size = N;  ///< The number of edges, which may be less than the fold's `in_flight`.

  Edge edges[N];  ///< They may belong to different rows, and need not be adjacent.

  /// Edge `i`, for `i` below `size`.
  HEDDLE_DEVICE const Edge& operator[](int i) const { return edges[i]; }

  /// Returns an array of `read(edge)` for each edge. For an edge that is not good it does not call `read`, and gives
  /// zeros.
  ///
  /// @tparam HasFastPath Whether to compile a second path, with no predicates, for batches whose edges are all good.
  /// It saves instructions, but takes more code and registers.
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

/// The base class of a fold, which says what one lane does with the edges of a graph.
///
/// heddle::fold_edges runs a fold over a whole graph, and block::csr_fold runs it over one tile. Either way a *group*
/// of adjacent lanes works on the same edges. A row has a number of states, such as one sum for each feature, and each
/// lane of the group holds `Items` of them in registers, as laid out by a feature_slice. A fold itself has no shared
/// storage and must have no barrier.
///
/// A derived class may hide any of the defaults below, and must add these members:
///
/// - `terms(batch) const` starts the loads for an edge_batch. It returns anything whose `operator[]` gives a term for
///   each edge of the batch.
/// - `add(states& row, term, edge) const` adds one term to the lane's states. It is called once for each edge, bad
///   data included. If the fold has a state, it may also be called for padding, on states that are then thrown away.
/// - For heddle::fold_edges, a constructor and `finish`, as described there.
///
/// ```cpp
/// #include <heddle/fold_edges.cuh>
/// #include <heddle/thread/edge_fold.cuh>
///
/// struct arrays { const float* x; float* y; };
///
/// // y[row] = the sum of x[column] over the row's edges.
/// struct sum_fold : heddle::thread::edge_fold<float> {
///   const arrays& given;
///   __device__ sum_fold(const arrays& given, const slice&) : given(given) {}
///   template <class Batch>
///   __device__ auto terms(const Batch& edges) const {
///     return edges.load([&](const auto& edge) { return given.x[edge.column]; });
///   }
///   template <class Edge>
///   __device__ void add(states& row, float term, const Edge&) const { row[0] += term; }
///   __device__ void finish(heddle::index_t row, const states& sum, heddle::index_t) const { given.y[row] = sum[0]; }
/// };
///
/// void sum_neighbors(const heddle::gpu& on, const int* offsets, const int* columns, int nodes, int edges, arrays io) {
///   const heddle::csr a{heddle::view(offsets, nodes + 1), heddle::view(columns, edges)};
///   heddle::fold_edges<sum_fold>(on, a, nodes, heddle::fold_width{1}, io);
/// }
/// ```
///
/// @tparam State A partial result, which must be trivially copyable; or no_state.
/// @tparam Items How many of a row's states each lane holds.
/// @tparam Packed Whether a lane's states are adjacent, so that it can use vector loads. See feature_slice.
template <class State, int Items = 1, bool Packed = false>
struct edge_fold {
  using state = State;                         ///< One partial result.
  using states = State[Items];                 ///< What one lane holds of a row.
  using slice = feature_slice<Items, Packed>;  ///< Says which of a row's states those are.
  /// The type that prepare() returns. Its size must be a power of two.
  using prepared = no_state;

  /// The most edges in a batch: 1, 2, 4 or 8. More hide more latency, and take more registers.
  static constexpr int in_flight = 4;
  /// How many blocks of 256 threads heddle::fold_edges fits on a multiprocessor, up to 4. It limits the registers.
  static constexpr int blocks_per_sm = 2;
  /// Whether `terms` or `add` use fold_edge::row. Setting it to false saves a search for each edge.
  static constexpr bool reads_rows = true;
  /// Whether `terms` or `add` use fold_edge::edge.
  static constexpr bool reads_edges = true;
  /// Whether `terms` or `add` use fold_edge::column, as `is_good` and edge_batch::load do. `reads_rows` requires it.
  static constexpr bool reads_columns = true;
  /// Whether all 32 lanes of a warp must call `terms` together, as shuffles need.
  static constexpr bool is_cooperative = false;

  /// The state of no edges.
  [[nodiscard]] HEDDLE_DEVICE State identity() const { return {}; }
  /// The state of the edges of both. It must be associative and commutative, up to rounding.
  [[nodiscard]] HEDDLE_DEVICE State combine(const State& a, const State& b) const { return a + b; }

  /// Computes a value that all lanes of an edge need, such as its weight; they find it in fold_edge::prepared. It is
  /// called only for good edges. One thread may compute it for the whole group, so it must not depend on the lane.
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

// Columns are anything with operator[]. With a member resolve() they check each stored column, and with a type
// edge_number they renumber the edges by their member `order`.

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
