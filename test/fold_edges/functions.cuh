#pragma once

#include <heddle/fold_edges.cuh>

#include "sparse/graphs.cuh"
#include "thread/kernel_view.cuh"

// The functions and the fold that the tests run over edges.
namespace test {

/// Tells the members of a place apart, and its sums are exact in float.
struct place_code {
  __host__ __device__ float operator()(const heddle::edge_place& at) const {
    return static_cast<float>(at.row % 5 - 2 * (at.column % 3) + 4 * (at.edge % 7) - 3 * at.head + at.feature % 11);
  }
};

struct add_code {
  kernel_view<float, 3> to;

  __host__ __device__ void operator()(const heddle::edge_place& at) const {
    to(at.edge, at.head, at.feature) += place_code{}(at);
  }
};

struct spread_arguments {
  kernel_view<const float, 2> x;
  kernel_view<float, 2> y;
};

struct interval {
  float low, high;
};

/// The range of each feature among a row's neighbours.
class spread_fold : public heddle::thread::edge_fold<interval, 2> {
 public:
  static constexpr bool reads_rows = false;

  __device__ spread_fold(const spread_arguments& given, const slice& own)
      : given_(given), own_(own), x_(own, given.x) {}

  [[nodiscard]] static __device__ interval identity() { return {INFINITY, -INFINITY}; }
  [[nodiscard]] static __device__ interval combine(interval a, interval b) {
    return {fminf(a.low, b.low), fmaxf(a.high, b.high)};
  }

  template <class Batch>
  [[nodiscard]] __device__ auto terms(const Batch& edges) const {
    return edges.load([&](const auto& at) { return x_(at.column); });
  }

  template <class Features, class Edge>
  static __device__ void add(states& row, const Features& features, const Edge& /*at*/) {
    for (int i = 0; i < 2; ++i) row[i] = combine(row[i], {features[i], features[i]});
  }

  __device__ void finish(index_t row, const states& all, index_t count) const {
    float spreads[2];
    for (int i = 0; i < 2; ++i) spreads[i] = count > 0 ? all[i].high - all[i].low : 0;
    own_.store(given_.y, row, spreads);
  }

 private:
  const spread_arguments& given_;
  slice own_;
  slice::reader<float> x_;
};

/// What spread_fold must give.
inline tensor spreads_of(const graph& g, const tensor& x) {
  tensor spreads = reference::row_extremes(g.offsets, g.columns, x, 1).values;
  const tensor lows = reference::row_extremes(g.offsets, g.columns, x, -1).values;
  for (index_t i = 0; i < spreads.size(); ++i) spreads[i] -= lows[i];
  return spreads;
}

}  // namespace test
