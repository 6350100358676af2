#pragma once

#include <cuda/std/limits>
#include <type_traits>

#include <heddle/block/csr_tile.cuh>
#include <heddle/functors/graph.cuh>
#include <heddle/thread/edge_fold.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle {
namespace detail {

/// An array in shared memory that is read N at a time. One of an empty type takes no room.
template <class T, int Size, bool = std::is_empty_v<T>>
struct staged_edge_array {
  alignas(packet_bytes) T items[Size];

  HEDDLE_DEVICE void set(int at, const T& item) { items[at] = item; }
  HEDDLE_DEVICE T operator[](int at) const { return items[at]; }
  template <int N>
  [[nodiscard]] HEDDLE_DEVICE auto from(int first) const {
    return thread::packet<T, N>::load(items + first);
  }
};

template <class T, int Size>
struct staged_edge_array<T, Size, true> {
  template <class Any>
  HEDDLE_DEVICE void set(int /*at*/, const Any& /*item*/) {}
  HEDDLE_DEVICE T operator[](int /*at*/) const { return {}; }
  template <int N>
  [[nodiscard]] HEDDLE_DEVICE staged_edge_array from(int /*first*/) const {
    return {};
  }
};

template <class Tile, class Column, class Prepared, class Number, class State, int Items>
struct fold_storage {
  static constexpr int warps = Tile::threads / warp_size;

  struct staged_edges {
    staged_edge_array<Column, Tile::capacity> columns;
    staged_edge_array<Prepared, Tile::capacity> prepared;
    staged_edge_array<Number, Tile::capacity> numbers;
  };

  union {
    staged_edges edges;
    alignas(packet_bytes) char tails[sizeof(State) * Items * Tile::threads];
  };
  alignas(packet_bytes) State heads[Tile::threads][Items];  ///< a group's part of the first row that it ends
  bool ends_any[warps];

  /// A warp's part of the row after the last that it ends.
  HEDDLE_DEVICE auto& tail(int warp, int lane) {
    return reinterpret_cast<State(*)[Items]>(tails)[warp * warp_size + lane];
  }
};

}  // namespace detail

namespace block {

/// Runs a thread::edge_fold over the edges of a csr_tile.
///
/// All threads of the tile's block call, and the block must be whole warps. It is split into groups of adjacent lanes,
/// and every group gets the same number of edges, however they are spread over the rows. Each lane holds its part of a
/// row's states in registers. A tile's first and last rows may go on in other tiles, and joining those parts is up to
/// the caller; heddle::fold_edges does that for a whole graph.
///
/// ```cpp
/// #include <heddle/block/csr_fold.cuh>
///
/// struct sum_marks : heddle::thread::edge_fold<int> {
///   const int* marks;
///   template <class Batch>
///   __device__ auto terms(const Batch& edges) const {
///     return edges.load([&](const auto& edge) { return marks[edge.column]; });
///   }
///   template <class Edge>
///   __device__ void add(states& row, int mark, const Edge&) const { row[0] += mark; }
/// };
///
/// // Adds the marks of each row's columns to its count. Launch a block of 128 threads for each tile.
/// __global__ void count_marks(const int* offsets, const int* columns, int rows, const int* marks, int* counts) {
///   using tile_type = heddle::block::csr_tile<128, 1024>;
///   using piece = heddle::block::csr_fold<tile_type, const int*, sum_marks>;
///   __shared__ tile_type::storage tile_storage;
///   __shared__ piece::storage shared;
///   const tile_type tile(tile_storage, tile_type::start_of(offsets, rows, blockIdx.x),
///                        tile_type::start_of(offsets, rows, blockIdx.x + 1));
///   piece::run(shared, tile, heddle::csr{offsets, columns}, sum_marks{{}, marks}, {1}, [&](int row, const auto& sum) {
///     if (tile.start().row + row < rows) atomicAdd(counts + tile.start().row + row, sum[0]);
///   });
/// }
/// ```
///
/// @tparam Tile A csr_tile. Its `own_edges` must be a multiple of 8 if the fold reads rows, is cooperative, or has no
/// state.
/// @tparam Columns Anything whose `operator[]` gives an edge's column. A negative column marks bad data, and others are
/// not checked. To check them, give it a member `resolve(column, edge)`, which returns the column to use.
/// @tparam Fold A class derived from thread::edge_fold.
template <class Tile, class Columns, class Fold>
class csr_fold {
  using column = std::decay_t<decltype(std::declval<const Columns&>()[index_t{}])>;
  using staged_column = std::conditional_t<Fold::reads_columns, column, detail::absent>;
  using prepared = typename Fold::prepared;
  using number = std::conditional_t<Fold::reads_edges, typename detail::edge_number<Columns>::type, detail::absent>;
  using states = typename Fold::states;
  static constexpr int in_flight = Fold::in_flight;
  static constexpr int most_in_flight = 8;
  static constexpr bool is_converged = Fold::is_cooperative || Fold::reads_rows || !detail::has_state<Fold>;
  using batch = thread::edge_batch<thread::fold_edge<column, prepared>, in_flight>;
  static_assert(detail::is_power_of_two(in_flight) && in_flight <= most_in_flight,
                "heddle::block::csr_fold: a fold's in_flight must be 1, 2, 4 or 8");
  static_assert(!is_converged || Tile::own_edges % most_in_flight == 0,
                "heddle::block::csr_fold: this fold needs a tile with a multiple of 8 items for each thread");
  static_assert(Fold::reads_columns || !Fold::reads_rows,
                "heddle::block::csr_fold: a fold that reads rows must read columns too");

 public:
  /// Shared memory for the staged edges, and for the rows that span groups. The tile has storage of its own.
  using storage = detail::fold_storage<Tile, staged_column, prepared, number, typename Fold::state, Fold::slice::items>;

  /// Runs `fold` on the tile's edges of `a`, with groups of `group.lanes` lanes.
  ///
  /// If the fold has a state, then for each row of the tile, each lane of one group calls `emit(row, states)`. `states`
  /// covers the row's edges in this tile, combined in a fixed order. `row` counts from the tile's start, and may lie
  /// one past the matrix. If the fold has no state, `emit` is not called.
  ///
  /// It calls the tile's `assign(a.offsets)` itself. It has five barriers, or three for a fold with no state, and both
  /// storages are free on return.
  template <class Offsets, class Emit>
  static HEDDLE_DEVICE void run(storage& shared, const Tile& tile, const csr<Offsets, Columns>& a, const Fold& fold,
                                warp::lane_group group, [[maybe_unused]] Emit emit) {
    stage(shared, tile, a, fold);
    const int lane_bits = __ffs(group.lanes) - 1;
    if constexpr (detail::has_state<Fold>) {
      states own;
      detail::clear_states(fold, own);
      for (int row = detail::thread_id() >> lane_bits; row < tile.rows(); row += Tile::threads >> lane_bits) {
        if (tile.begin(row) == tile.end(row)) emit(row, own);
      }
      const int first_row = reduce_share(shared, tile, fold, lane_bits, emit, own);
      join(shared, fold, lane_bits, first_row, own, emit);
    } else {
      visit_in_turn(shared, tile, fold, lane_bits);
    }
    __syncthreads();
  }

 private:
  template <class Offsets>
  static HEDDLE_DEVICE void stage(storage& shared, const Tile& tile, const csr<Offsets, Columns>& a, const Fold& fold) {
    constexpr int count = Tile::own_edges;
    const auto exists = [&](int i) { return Tile::own_edge(i) < tile.edges(); };
    const auto position = [&](int i) { return tile.start().edge + Tile::own_edge(i); };
    column columns[count];
    index_t edges[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      columns[i] = exists(i) ? a.columns[position(i)] : column{-1};
      edges[i] = exists(i) ? detail::edge_at(a.columns, position(i)) : position(i);
    }
    tile.assign(a.offsets);
    const auto rows = tile.own_rows();
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (exists(i)) columns[i] = detail::resolve_column(a.columns, columns[i], position(i));
    }
    prepared shares[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      shares[i] = columns[i] >= 0 ? fold.prepare(tile.start().row + rows[i], columns[i], edges[i]) : prepared{};
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      shared.edges.columns.set(Tile::own_edge(i), columns[i]);
      shared.edges.prepared.set(Tile::own_edge(i), shares[i]);
      if constexpr (!detail::is_absent<number>) {
        shared.edges.numbers.set(Tile::own_edge(i), static_cast<number>(edges[i]));
      }
    }
    if constexpr (Fold::reads_rows) tile.share_rows(rows);
    __syncthreads();
  }

  static HEDDLE_DEVICE index_t number_of([[maybe_unused]] const Tile& tile, [[maybe_unused]] int at,
                                         [[maybe_unused]] number staged) {
    if constexpr (detail::is_absent<number>) {
      return tile.start().edge + at;
    } else {
      return staged;
    }
  }

  static HEDDLE_DEVICE column column_of([[maybe_unused]] staged_column staged) {
    if constexpr (Fold::reads_columns) {
      return staged;
    } else {
      return 0;
    }
  }

  /// The edges from `first` on. What a fold does not use is never loaded.
  static HEDDLE_DEVICE batch adjacent(const storage& shared, const Tile& tile, int first) {
    const auto columns = shared.edges.columns.template from<in_flight>(first);
    const auto shares = shared.edges.prepared.template from<in_flight>(first);
    const auto numbers = shared.edges.numbers.template from<in_flight>(first);
    const auto marks = tile.template rows_ended_by<in_flight>(first);
    batch result;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int row = marks[i] & INT16_MAX;
      result.edges[i] = {tile.start().row + row, number_of(tile, first + i, numbers[i]), column_of(columns[i]),
                         shares[i]};
    }
    return result;
  }

  /// With no rows to keep together, the groups take turns at the edges, which coalesces what is stored for each.
  static HEDDLE_DEVICE void visit_in_turn(const storage& shared, const Tile& tile, const Fold& fold, int lane_bits) {
    const int groups = Tile::threads >> lane_bits;
    states none;
#pragma unroll 1
    for (int done = 0; done < tile.edges(); done += groups * in_flight) {
      const auto at = [&](int i) { return done + i * groups + (detail::thread_id() >> lane_bits); };
      batch edges;
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        edges.edges[i] = {tile.start().row + tile.row_of(at(i)), number_of(tile, at(i), shared.edges.numbers[at(i)]),
                          column_of(shared.edges.columns[at(i)]), shared.edges.prepared[at(i)]};
      }
      const auto terms = fold.terms(edges);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (at(i) < tile.edges()) fold.add(none, terms[i], edges[i]);
      }
    }
  }

  /// Adds a batch if the warp's are all good and end no row. The compiler then sees that a batch has one row, and loads
  /// what belongs to that only once.
  static HEDDLE_DEVICE bool try_within_row(const storage& shared, const Tile& tile, const Fold& fold, int first,
                                           states& own) {
    batch edges = adjacent(shared, tile, first);
    const auto ended = tile.template rows_ended_by<in_flight>(first);
    column signs = 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) signs |= edges[i].column | ~ended[i];
    if (detail::any_lane(signs < 0)) return false;
#pragma unroll
    for (auto& each : edges.edges) {
      each.row = edges[0].row;
      each.column &= cuda::std::numeric_limits<column>::max();
    }
    const auto terms = fold.terms(edges);
#pragma unroll
    for (int i = 0; i < in_flight; ++i) fold.add(own, terms[i], edges[i]);
    return true;
  }

  /// Reduces this group's share of the edges. Emits the rows that it ends except the first, which it returns; else -1.
  /// It leaves the rest in `own`. What it makes of the places past the last edge is never used.
  template <class Emit>
  static HEDDLE_DEVICE int reduce_share(storage& shared, const Tile& tile, const Fold& fold, int lane_bits, Emit emit,
                                        states& own) {
    const int group = detail::thread_id() >> lane_bits;
    const int share = detail::ceil_div(tile.edges() << lane_bits, Tile::threads * most_in_flight) * most_in_flight;
    const int steps = detail::ceil_div(detail::count_before(tile.edges(), group * share, share), in_flight);
    int first_row = -1;
    // The steps that are left lie above the place, since a lane has no register to spare.
    constexpr int step = 1 << 16;
#pragma unroll 1
    for (int cursor = steps * step + group * share; is_converged ? detail::any_lane(cursor >= step) : cursor >= step;
         cursor += in_flight - step) {
      const int first = cursor & (step - 1);
      if constexpr (Fold::reads_rows) {
        if (try_within_row(shared, tile, fold, first, own)) continue;
      }
      const auto terms = fold.terms(adjacent(shared, tile, first));
      // Loading them again leaves the registers to the terms until then.
      const batch edges = adjacent(shared, tile, first);
      const auto ended = tile.template rows_ended_by<in_flight>(first);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        fold.add(own, terms[i], edges[i]);
        if (ended[i] < 0) continue;
        if (first_row < 0) {
          first_row = ended[i];
          detail::copy_states(shared.heads[detail::thread_id()], own);
        } else {
          emit(ended[i], own);
        }
        detail::clear_states(fold, own);
      }
    }
    return first_row;
  }

  /// What this lane of the group that is so many lanes before this one holds; meaningless if the warp has none.
  static HEDDLE_DEVICE void fetch(states& to, const states& own, int lanes_back) {
#pragma unroll
    for (int i = 0; i < Fold::slice::items; ++i) to[i] = warp::permute(own[i], detail::lane_id() - lanes_back);
  }

  /// The first row that a group ends may have begun in the groups before it, whose `tail` is their part of it.
  template <class Emit>
  static HEDDLE_DEVICE void join(storage& shared, const Fold& fold, int lane_bits, int first_row, states& tail,
                                 Emit emit) {
    const int lanes = 1 << lane_bits;
    const int lane = detail::lane_id();
    const int leader = lane & -lanes;
    const int warp = detail::thread_id() / detail::warp_size;
    const unsigned ending = __ballot_sync(detail::all_lanes, first_row >= 0);
    const unsigned ending_before = ending & ((1U << leader) - 1);

    // A scan along the warp, which starts again at each group that ends a row.
    const int reach = first_row >= 0 ? 0 : leader - ((31 - __clz(static_cast<int>(ending_before | 1))) & -lanes);
    states earlier;
#pragma unroll 1
    for (int back = lanes; back < detail::warp_size; back *= 2) {
      fetch(earlier, tail, back);
      if (back <= reach) detail::prepend_states(fold, tail, earlier);
    }
    fetch(earlier, tail, lanes);
    __syncthreads();  // the tails take the place of the edges
    if (leader + lanes == detail::warp_size) detail::copy_states(shared.tail(warp, lane - leader), tail);
    if (lane == 0) shared.ends_any[warp] = ending != 0;
    __syncthreads();

    if (first_row < 0) return;
    states whole;
    detail::copy_states(whole, shared.heads[detail::thread_id()]);
    if (leader > 0) detail::prepend_states(fold, whole, earlier);
#pragma unroll 1
    for (int other = warp - 1; other >= 0 && ending_before == 0; --other) {
      detail::prepend_states(fold, whole, shared.tail(other, lane - leader));
      if (shared.ends_any[other]) break;
    }
    emit(first_row, whole);
  }
};

}  // namespace block
}  // namespace heddle
