#pragma once

#include <heddle/block/csr_fold.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/functors/reducer.cuh>

namespace heddle::block {

/// Reduces weighted feature vectors over each row of a csr_tile. It is csr_fold with functions in place of a fold.
///
/// All threads of the tile's block call, and the block must be whole warps. A feature vector is spread over a group of
/// `Lanes` adjacent lanes, `Items` to each, and every group gets the same number of edges. A tile's first and last rows
/// may go on in other tiles, and joining those parts is up to the caller.
///
/// ```cpp
/// #include <heddle/block/csr_reduce.cuh>
///
/// // y += A * x, for 32 features. Launch a block of 128 threads for each tile.
/// __global__ void multiply(const int* offsets, const int* columns, int rows, const float* values, const float* x,
///                          float* y) {
///   using heddle::index_t;
///   using tile_type = heddle::block::csr_tile<128, 1024>;
///   using piece = heddle::block::csr_reduce<tile_type, float, int, heddle::sum_reducer<float>, 32, 1>;
///   __shared__ tile_type::storage tile_storage;
///   __shared__ piece::storage shared;
///   const tile_type tile(tile_storage, tile_type::start_of(offsets, rows, blockIdx.x),
///                        tile_type::start_of(offsets, rows, blockIdx.x + 1));
///   const int lane = threadIdx.x % 32;
///   piece::run(shared, tile, {}, offsets, columns, [](int column, index_t) { return column; },
///              [&](index_t, index_t edge, int) { return values[edge]; },
///              [&](index_t, index_t column) { return cuda::std::array<float, 1>{x[column * 32 + lane]}; },
///              [&](int own_row, const piece::states& sum) {  // atomics join the tiles, in no fixed order
///                const index_t row = tile.start().row + own_row;
///                if (row < rows) atomicAdd(y + row * 32 + lane, sum[0]);
///              });
/// }
/// ```
///
/// @tparam Tile A csr_tile.
/// @tparam Real The type of the weights and terms: float or double.
/// @tparam Column The signed integer type of the columns.
/// @tparam Reducer A class with the members of heddle::sum_reducer.
/// @tparam Lanes The lanes that share a feature vector: a power of two up to 32.
/// @tparam Items The features that each lane holds.
template <class Tile, class Real, class Column, class Reducer, int Lanes, int Items>
class csr_reduce {
  using state = typename Reducer::state;
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  static_assert(detail::is_reducer<Reducer, state, Real>,
                "heddle: a reducer needs identity(), lift(term, index) and combine(state, state)");

 public:
  /// One lane's part of a row's result, as `emit` gets it.
  using states = state[Items];
  /// Shared memory for the staged edges, and for the rows that span groups. The tile has storage of its own.
  using storage = detail::fold_storage<Tile, Column, Real, detail::absent, state, Items>;

  /// Reduces the terms `weight(r, e, c) * load(e, c)` over each row's edges in the tile, in a fixed order.
  ///
  /// `r` and `e` are the matrix's row and edge, and `c = resolve(columns[e], e)`, which is the place to check a column.
  /// A negative `c` gives a term of zeros. `load` returns this lane's `Items` in anything that has `operator[]`.
  ///
  /// For each row of the tile, each lane of one group calls `emit(row, states)`. That `row` counts from the tile's
  /// start, and may lie one past the matrix.
  ///
  /// It calls the tile's `assign(offsets)` itself. It has five barriers, and both storages are free on return.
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
