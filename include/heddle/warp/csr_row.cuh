#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/warp/all_reduce.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::warp {

/// Reduces the weighted feature vectors of one CSR row with a warp.
///
/// For each edge `e` in `[begin, end)`, the term is `weight(e, c) * load(e, c)`, where `c = column(e)`. A negative
/// column gives a term of zeros, and neither function is called for it.
///
/// All 32 lanes call, with the same row. A feature vector is spread over a group of `Lanes` lanes, `Items` to each, and
/// the `32 / Lanes` groups take turns at the edges. On return every group holds the whole row's `states`, combined in a
/// fixed order; pass each to the reducer's `finish` for its value. There is no shared storage and no barrier.
///
/// - `column` and `weight` are called once for each edge, by one lane. `weight` returns the accumulator type.
/// - `load` is called by each lane of a group, and returns that lane's `Items` in anything that has `operator[]`.
///
/// ```cpp
/// #include <cuda/std/array>
/// #include <heddle/warp/csr_row.cuh>
///
/// // y = A * x, for 32 features. Launch a block of one warp for each row.
/// __global__ void multiply(const int* offsets, const int* columns, const float* values, const float* x, float* y) {
///   const heddle::index_t row = blockIdx.x;
///   float sum[1];
///   heddle::warp::reduce_row<32>(
///       sum, heddle::sum_reducer<float>{}, offsets[row], offsets[row + 1],
///       [&](heddle::index_t edge) { return columns[edge]; }, [&](heddle::index_t edge, int) { return values[edge]; },
///       [&](heddle::index_t, heddle::index_t c) { return cuda::std::array<float, 1>{x[c * 32 + threadIdx.x]}; });
///   y[row * 32 + threadIdx.x] = sum[0];
/// }
/// ```
///
/// @tparam Lanes The lanes that share a feature vector: a power of two up to 32.
/// @tparam Items The features that each lane holds. It is deduced from `states`.
/// @tparam Reducer A class with the members of heddle::sum_reducer.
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
