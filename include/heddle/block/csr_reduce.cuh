#pragma once

#include <heddle/block/csr_fold.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/functors/reducer.cuh>

namespace heddle::block {

/// A csr_fold that reduces weighted feature vectors, given as functions. A feature vector is spread over a group of
/// Lanes lanes, Items to each. functors/reducer.cuh describes Reducer. All threads of the tile's block call.
template <class Tile, class Real, class Column, class Reducer, int Lanes, int Items>
class csr_reduce {
  using state = typename Reducer::state;
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  static_assert(detail::is_reducer<Reducer, state, Real>,
                "heddle: a reducer needs identity(), lift(term, index) and combine(state, state)");

 public:
  using states = state[Items];
  using storage = detail::fold_storage<Tile, Column, Real, detail::absent, state, Items>;

  /// For each row of the tile, each lane of one group calls emit(row, states) with its Items of the reduction, in a
  /// fixed order, of weight(r, e, c) * load(e, c) over the row's edges in the tile. There c = resolve(columns[e], e),
  /// and a negative c gives a term of zeros. `row` is the tile's number; r and e are the matrix's.
  ///
  /// It calls the tile's assign(offsets). `load` returns this lane's Items in anything that has operator[].
  /// Five barriers; the storage is free on return.
  template <class Offsets, class Columns, class Resolve, class Weight, class Load, class Emit>
  static HEDDLE_DEVICE void run(storage& shared, const Tile& tile, const Reducer& reducer, const Offsets& offsets,
                                const Columns& columns, Resolve resolve, Weight weight, Load load, Emit emit) {
    using resolved = resolved_columns<Columns, Resolve>;
    using fold = weighted_fold<Weight, Load>;
    csr_fold<Tile, resolved, fold>::run(shared, tile, csr<const Offsets&, resolved>{offsets, {columns, resolve}},
                                        fold{{}, reducer, weight, load}, {Lanes}, emit);
  }

 private:
  template <class Columns, class Resolve>
  struct resolved_columns {
    const Columns& stored;
    Resolve& function;

    HEDDLE_DEVICE Column operator[](index_t edge) const { return stored[edge]; }
    [[nodiscard]] HEDDLE_DEVICE Column resolve(Column column, index_t edge) const { return function(column, edge); }
  };

  template <class Weight, class Load>
  struct weighted_fold : thread::edge_fold<state, Items> {
    using prepared = Real;
    static constexpr int in_flight = 8;
    static constexpr bool reads_rows = false;

    const Reducer& reducer;
    Weight& weight;
    Load& load;

    [[nodiscard]] HEDDLE_DEVICE state identity() const { return reducer.identity(); }
    [[nodiscard]] HEDDLE_DEVICE state combine(state a, state b) const { return reducer.combine(a, b); }
    [[nodiscard]] HEDDLE_DEVICE Real prepare(index_t row, Column column, index_t edge) const {
      return convert<Real>(weight(row, edge, column));
    }

    template <class Batch>
    [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
      return edges.load([&](const auto& each) { return load(each.edge, each.column); });
    }

    template <class Features, class Edge>
    HEDDLE_DEVICE void add(state (&row)[Items], const Features& features, const Edge& each) const {
#pragma unroll
      for (int i = 0; i < Items; ++i) {
        row[i] = reducer.combine(row[i], reducer.lift(each.prepared * convert<Real>(features[i]), each.edge));
      }
    }
  };
};

}  // namespace heddle::block
