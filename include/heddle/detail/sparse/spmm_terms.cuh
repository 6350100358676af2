#pragma once

#include <heddle/detail/sparse/feature_slice.cuh>
#include <heddle/detail/sparse/problem.cuh>

namespace heddle::detail {

/// The two ends of an spmm for one lane's slice of features: what an edge brings, and what becomes of a row's states.
template <class Problem, class Slice>
class spmm_terms {
  using real = typename Problem::real;
  static constexpr int items = Slice::items;
  static constexpr int own_heads = Slice::packed ? 1 : items;  // a packed slice never straddles two

  template <class Features, class Weight>
  struct weighted {
    Features features;
    Weight weights[own_heads];

    HEDDLE_DEVICE real operator[](int i) const {
      return convert<real>(weights[i % own_heads]) * convert<real>(features[i]);
    }
  };

 public:
  HEDDLE_DEVICE spmm_terms(const Problem& problem, const Slice& slice)
      : problem_(problem), slice_(slice), x_(slice, problem.x) {
#pragma unroll
    for (int i = 0; i < own_heads; ++i) heads_[i] = problem.heads(slice.has(i) ? slice.feature(i) : 0).quotient;
  }

  [[nodiscard]] HEDDLE_DEVICE auto load([[maybe_unused]] index_t edge, typename Problem::column column) const {
    const auto features = x_(column);
    if constexpr (Problem::has_head_weights) {
      weighted<std::remove_const_t<decltype(features)>, std::decay_t<decltype(problem_.head_weights(0, 0))>> result{
          features, {}};
#pragma unroll
      for (int i = 0; i < own_heads; ++i) result.weights[i] = problem_.head_weights(edge, heads_[i]);
      return result;
    } else {
      return features;
    }
  }

  /// Writes a whole row of `count` edges.
  HEDDLE_DEVICE void finish(index_t row, const typename Problem::state (&states)[items], index_t count) const {
    real values[items];
#pragma unroll
    for (int i = 0; i < items; ++i) values[i] = problem_.reducer.finish(states[i], count);
    if constexpr (Problem::has_epilogue) {
      slice_.for_each([&](int i) {
        if constexpr (Problem::rank == 3) {
          const auto [head, feature] = problem_.heads(slice_.feature(i));
          values[i] = convert<real>(problem_.epilogue(row, head, feature, values[i]));
        } else {
          values[i] = convert<real>(problem_.epilogue(row, slice_.feature(i), values[i]));
        }
      });
    }
    slice_.store(problem_.y, row, values);
    if constexpr (Problem::has_winners) {
      slice_.for_each([&](int i) { problem_.winners(row, slice_.feature(i)) = states[i].edge; });
    }
  }

 private:
  const Problem& problem_;
  Slice slice_;
  typename Slice::template reader<typename Problem::element> x_;
  index_t heads_[own_heads];
};

}  // namespace heddle::detail
