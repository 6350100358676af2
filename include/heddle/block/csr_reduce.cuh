#pragma once

#include <heddle/block/csr_tile.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::block {

/// Reduces weighted feature vectors over the rows of a csr_tile. Every group of Lanes lanes gets the same number of
/// edges, however they are spread over the rows; a feature vector is spread over a group, Items to each lane.
/// functors/reducer.cuh describes Reducer. All threads of the tile's block call.
template <class Tile, class Real, class Column, class Reducer, int Lanes, int Items>
class csr_reduce {
  static constexpr int groups = Tile::threads / Lanes;
  static constexpr int warps = Tile::threads / detail::warp_size;
  static constexpr int in_flight = 8;  // hides the latency of the loads of features
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  static_assert(detail::is_reducer<Reducer, typename Reducer::state, Real>,
                "heddle: a reducer needs identity(), lift(term, index) and combine(state, state)");

 public:
  using states = typename Reducer::state[Items];

  class storage {
    friend csr_reduce;
    alignas(packet_bytes) Column columns_[Tile::capacity];
    alignas(packet_bytes) Real weights_[Tile::capacity];
    alignas(packet_bytes) states heads_[Tile::threads];  ///< a group's part of the first row that it ends
    alignas(packet_bytes) states tails_[warps][Lanes];   ///< a warp's part of the row after the last that it ends
    int group_end_[Tile::threads];                       ///< for which a lane has no register to spare
    bool ends_any_[warps];
  };

  /// For each row of the tile, each lane of one group calls emit(row, states) with its Items of the reduction, in a
  /// fixed order, of weight(r, e, c) * load(e, c) over the row's edges in the tile. There c = resolve(columns[e], e),
  /// and a negative c gives a term of zeros. `row` is the tile's number; r and e are the matrix's.
  ///
  /// It calls the tile's assign(offsets). `load` returns this lane's Items in anything that has operator[].
  /// Four barriers; the storage is free on return.
  template <class Offsets, class Columns, class Resolve, class Weight, class Load, class Emit>
  static HEDDLE_DEVICE void run(storage& shared, const Tile& tile, const Reducer& reducer, const Offsets& offsets,
                                const Columns& columns, Resolve resolve, Weight weight, Load load, Emit emit) {
    stage(shared, tile, offsets, columns, resolve, weight);
    const int group = detail::thread_id() / Lanes;
    states own;
    clear(own, reducer);
    for (int row = group; row < tile.rows(); row += groups) {
      if (tile.begin(row) == tile.end(row)) emit(row, own);
    }
    const int first_row = reduce_share(shared, tile, reducer, load, emit, own);
    join(shared, reducer, first_row, own, emit);
  }

 private:
  static HEDDLE_DEVICE void clear(states& all, const Reducer& reducer) {
#pragma unroll
    for (auto& state : all) state = reducer.identity();
  }

  static HEDDLE_DEVICE void copy(states& to, const states& from) {
#pragma unroll
    for (int i = 0; i < Items; ++i) to[i] = from[i];
  }

  static HEDDLE_DEVICE void prepend(states& to, const states& earlier, const Reducer& reducer) {
#pragma unroll
    for (int i = 0; i < Items; ++i) to[i] = reducer.combine(earlier[i], to[i]);
  }

  /// What this lane of the group `back` before this one holds; meaningless if the warp has no such group.
  static HEDDLE_DEVICE void fetch(states& to, const states& own, int back) {
#pragma unroll
    for (int i = 0; i < Items; ++i) to[i] = warp::permute(own[i], detail::lane_id() - back * Lanes);
  }

  /// The first row that a group ends may have begun in the groups before it, whose `tail` is their part of it.
  template <class Emit>
  static HEDDLE_DEVICE void join(storage& shared, const Reducer& reducer, int first_row, states& tail, Emit emit) {
    constexpr int per_warp = detail::warp_size / Lanes;
    const int lane = detail::lane_id();
    const int warp = detail::thread_id() / detail::warp_size;
    const unsigned ending = __ballot_sync(detail::all_lanes, first_row >= 0);
    const unsigned ending_before = ending & ((1U << (lane / Lanes * Lanes)) - 1);

    // A scan along the warp, which starts again at each group that ends a row.
    const int reach = first_row >= 0 ? 0 : lane / Lanes - (31 - __clz(static_cast<int>(ending_before | 1))) / Lanes;
    states earlier;
#pragma unroll
    for (int back = 1; back < per_warp; back *= 2) {
      fetch(earlier, tail, back);
      if (back <= reach) prepend(tail, earlier, reducer);
    }
    if constexpr (per_warp > 1) fetch(earlier, tail, 1);
    if (lane / Lanes == per_warp - 1) copy(shared.tails_[warp][lane % Lanes], tail);
    if (lane == 0) shared.ends_any_[warp] = ending != 0;
    __syncthreads();

    if (first_row >= 0) {
      states whole;
      copy(whole, shared.heads_[detail::thread_id()]);
      if (lane >= Lanes) prepend(whole, earlier, reducer);
#pragma unroll 1
      for (int other = warp - 1; other >= 0 && ending_before == 0; --other) {
        prepend(whole, shared.tails_[other][lane % Lanes], reducer);
        if (shared.ends_any_[other]) break;
      }
      emit(first_row, whole);
    }
    __syncthreads();
  }

  template <class Offsets, class Columns, class Resolve, class Weight>
  static HEDDLE_DEVICE void stage(storage& shared, const Tile& tile, const Offsets& offsets, const Columns& stored,
                                  Resolve resolve, Weight weight) {
    constexpr int count = Tile::own_edges;
    const auto exists = [&](int i) { return Tile::own_edge(i) < tile.edges(); };
    const auto edge = [&](int i) { return tile.start().edge + Tile::own_edge(i); };
    Column columns[count];
#pragma unroll
    for (int i = 0; i < count; ++i) columns[i] = exists(i) ? stored[edge(i)] : Column{-1};
    tile.assign(offsets);
    const auto rows = tile.own_rows();
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (exists(i)) columns[i] = resolve(columns[i], edge(i));
    }
    Real weights[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      weights[i] = columns[i] >= 0 ? convert<Real>(weight(tile.start().row + rows[i], edge(i), columns[i])) : Real{0};
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      shared.columns_[Tile::own_edge(i)] = columns[i];
      shared.weights_[Tile::own_edge(i)] = weights[i];
    }
    __syncthreads();
  }

  /// Reduces this group's share of the edges. Emits the rows that it ends except the first, which it returns; else -1.
  /// It leaves the rest in `own`. What it makes of the places past the last edge is never used.
  template <class Load, class Emit>
  static HEDDLE_DEVICE int reduce_share(storage& shared, const Tile& tile, const Reducer& reducer, Load load, Emit emit,
                                        states& own) {
    const int group = detail::thread_id() / Lanes;
    const int share = detail::round_up(detail::ceil_div(tile.edges(), groups), in_flight);
    volatile int& end = shared.group_end_[detail::thread_id()];
    end = detail::smaller(tile.edges(), (group + 1) * share);
    int first_row = -1;
#pragma unroll 1
    for (int first = group * share; first < end; first += in_flight) {
      const index_t edge = tile.start().edge + first;
      const auto columns = thread::packet<Column, in_flight>::load(shared.columns_ + first);
      std::decay_t<decltype(load(edge, Column{}))> features[in_flight] = {};
      Column signs = 0;
#pragma unroll
      for (int e = 0; e < in_flight; ++e) signs |= columns[e];
      if (signs >= 0) {
#pragma unroll
        for (int e = 0; e < in_flight; ++e) features[e] = load(edge + e, columns[e]);
      } else {
#pragma unroll
        for (int e = 0; e < in_flight; ++e) {
          if (columns[e] >= 0) features[e] = load(edge + e, columns[e]);
        }
      }
      const auto weights = thread::packet<Real, in_flight>::load(shared.weights_ + first);
      const auto ended = tile.rows_ended_by(first);
#pragma unroll
      for (int e = 0; e < in_flight; ++e) {
#pragma unroll
        for (int i = 0; i < Items; ++i) {
          own[i] = reducer.combine(own[i], reducer.lift(weights[e] * convert<Real>(features[e][i]), edge + e));
        }
        if (ended[e] < 0) continue;
        if (first_row < 0) {
          first_row = ended[e];
          copy(shared.heads_[detail::thread_id()], own);
        } else {
          emit(ended[e], own);
        }
        clear(own, reducer);
      }
    }
    return first_row;
  }
};

}  // namespace heddle::block
