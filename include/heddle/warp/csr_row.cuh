#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/warp/all_reduce.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::warp {

/// Reduces a CSR row's weighted feature vectors: over the edges e in [begin, end), weight(e, c) * load(e, c), where
/// c = column(e). A negative column gives a term of zeros. functors/reducer.cuh describes `reducer`.
///
/// All 32 lanes work on the one row. A feature vector is spread over Lanes lanes, Items to each, and the 32 / Lanes
/// groups take turns at the edges; at the end every group holds the whole of `states`, combined in a fixed order.
/// `column` and `weight` are called once per edge, by one lane; `weight` returns the accumulator type. `load` is called
/// by each lane of a group and returns that lane's Items, in anything that has operator[]. No shared storage.
template <int Lanes, class State, int Items, class Reducer, class Column, class Weight, class Load>
HEDDLE_DEVICE void reduce_row(State (&states)[Items], const Reducer& reducer, index_t begin, index_t end, Column column,
                              Weight weight, Load load) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  constexpr int groups = detail::warp_size / Lanes;
  constexpr int in_flight = detail::smaller(detail::ceil_div(Lanes, 2), 8);  // hides the latency of the dependent loads
  using column_type = std::decay_t<decltype(column(begin))>;
  using real = std::decay_t<decltype(weight(begin, column_type{}))>;
  static_assert(detail::is_reducer<Reducer, State, real>,
                "heddle: a reducer needs identity(), lift(term, index) and combine(state, state)");
  const int lane = detail::lane_id();

#pragma unroll
  for (State& state : states) state = reducer.identity();
  for (index_t first = begin; first < end; first += detail::warp_size) {
    const int count = static_cast<int>(detail::smaller<index_t>(end - first, detail::warp_size));
    const column_type own_column = lane < count ? column(first + lane) : column_type{-1};
    const real own_weight = own_column >= 0 ? weight(first + lane, own_column) : real{0};
#pragma unroll 1
    for (int done = 0; done < count; done += groups * in_flight) {
      const auto source = [&](int e) { return done + e * groups + lane / Lanes; };
      std::decay_t<decltype(load(begin, own_column))> features[in_flight] = {};
#pragma unroll
      for (int e = 0; e < in_flight; ++e) {
        const column_type c = permute(own_column, source(e));
        if (c >= 0) features[e] = load(first + source(e), c);
      }
#pragma unroll
      for (int e = 0; e < in_flight; ++e) {
        const real w = permute(own_weight, source(e));
        if (source(e) >= count) continue;
#pragma unroll
        for (int i = 0; i < Items; ++i) {
          states[i] = reducer.combine(states[i], reducer.lift(w * convert<real>(features[e][i]), first + source(e)));
        }
      }
    }
  }
#pragma unroll
  for (State& state : states) state = all_reduce(state, reducer, Lanes);
}

}  // namespace heddle::warp
