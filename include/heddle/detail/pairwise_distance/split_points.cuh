#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/thread/distance.cuh>
#include <heddle/warp/all_reduce.cuh>

// Points as tensor cores take them: moved near the origin, scaled by a power of two into half's range, and with each
// coordinate as a head and a tail in half, which together have 22 bits.

namespace heddle::detail {

struct split_points {
  static constexpr int depth = warp_size;

  struct alignas(packet_bytes) chunk {
    __half heads[depth], tails[depth];
  };

  struct alignas(8) summary {
    float scale;    ///< its size undoes the scaling; negative if a coordinate lies outside the plain_range
    float squares;  ///< the squared length before it; not finite if a coordinate is not
  };

  chunk* chunks;       ///< [batch, count, chunks_per_point]
  summary* summaries;  ///< [batch, count]
  index_t count, chunks_per_point;
};

/// Step (b, k): a coordinate of the mean of a few points. Any centre gives right distances, and a good one fast ones.
template <class T>
struct find_centre {
  static constexpr int samples = 32;
  matrix_set<const T> points;
  float* centres;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const matrix<const T> all = points[at / points.first.columns].from(0, at % points.first.columns);
    float sum = 0;
    float count = 0;
#pragma unroll 16
    for (int i = 0; i < samples; ++i) {
      const auto value = convert<float>(all(i * all.rows / samples, 0));
      sum += std::isfinite(value) ? value / samples : 0;
      count += std::isfinite(value) ? 1.F / samples : 0;
    }
    // A tiny centre would give points at the origin squares that underflow.
    centres[at] = count > 0 && std::fabs(sum) >= plain_range<float>::min_coordinate ? sum / count : 0;
  }
};

/// Step (b, point, lane), so that a warp takes a point.
template <class T>
struct split_point {
  matrix_set<const T> from;
  const float* centres;  ///< or null
  split_points to;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const index_t which = at / warp_size;
    const index_t b = which / to.count;
    const matrix<const T> point = from[b].from(which - b * to.count, 0);
    const auto centred = [&](index_t k) {
      if (k >= point.columns) return 0.F;
      return convert<float>(point(0, k)) - (centres != nullptr ? centres[b * point.columns + k] : 0);
    };
    double squares = 0;
    extreme_finder<float> finder;
#pragma unroll 4
    for (index_t k = lane_id(); k < point.columns; k += warp_size) {
      squares += double{centred(k)} * centred(k);
      finder.add(convert<float>(point(0, k)));
    }
    const float sign = __any_sync(all_lanes, finder.found() ? 1 : 0) != 0 ? -1 : 1;
    squares = warp::all_sum(squares);
    // The length, and so each coordinate, comes to less than 2^15.
    const int exponent = squares > 0 && std::isfinite(squares) ? larger(ilogb(squares) / 2 - 14, -126) : 0;
    if (lane_id() == 0) to.summaries[which] = {ldexpf(sign, exponent), static_cast<float>(squares)};
#pragma unroll 4
    for (index_t c = 0; c < to.chunks_per_point; ++c) {
      const float scaled = centred(c * warp_size + lane_id()) * ldexpf(1, -exponent);
      split_points::chunk& chunk = to.chunks[which * to.chunks_per_point + c];
      const auto head = convert<__half>(scaled);
      chunk.heads[lane_id()] = head;
      chunk.tails[lane_id()] = convert<__half>(scaled - convert<float>(head));
    }
  }
};

/// Calls run(p, q) with both sets split.
template <class T, class Run>
static void with_split_points(gpu_context& call, const matrix_set<const T>& these, const matrix_set<const T>& those,
                              bool centres, Run run) {
  const index_t batch = these.batch.size;
  const index_t dimensions = these.first.columns;
  const index_t per_point = ceil_div<index_t>(dimensions, split_points::depth);
  const index_t first = batch * these.first.rows;
  const index_t all = first + batch * those.first.rows;
  const auto chunks = call.scratch<split_points::chunk>(all * per_point);
  const auto summaries = call.scratch<split_points::summary>(all);
  const auto centre = call.scratch<float>(centres ? batch * dimensions : 0);
  if (!call.ok()) return;
  const split_points p{chunks.get(), summaries.get(), these.first.rows, per_point};
  const split_points q{chunks.get() + first * per_point, summaries.get() + first, those.first.rows, per_point};
  if (centres) for_each_index(call, batch * dimensions, find_centre<T>{those, centre.get()});
  for_each_index(call, first * warp_size, split_point<T>{these, centre.get(), p});
  for_each_index(call, (all - first) * warp_size, split_point<T>{those, centre.get(), q});
  run(p, q);
}

}  // namespace heddle::detail
