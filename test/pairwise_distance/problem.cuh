#pragma once

#include <heddle/pairwise_distance.cuh>

#include "reference/distances.hpp"
#include "reference/primitives.hpp"
#include "support/cases.cuh"

namespace test {

/// What the calls promise in float.
inline constexpr tolerance promised_relative{0, 1e-5};
inline constexpr tolerance promised_absolute{1e-5};

/// Keeps nothing of row 1. A pair that does not exist stops the kernel.
struct in_pattern {
  index_t n, m;

  __host__ __device__ bool operator()(index_t b, index_t i, index_t j) const {
#ifdef __CUDA_ARCH__
    if (i >= n || j >= m) __trap();
#endif
    return i != 1 && (b + i + j) % 3 != 0;
  }
};

struct distance_itself {
  __host__ __device__ float operator()(index_t /*b*/, index_t /*i*/, index_t /*j*/, float distance) const {
    return distance;
  }
};

using pair_test = std::function<bool(index_t, index_t, index_t)>;

inline bool any_pair(index_t /*b*/, index_t /*i*/, index_t /*j*/) { return true; }
inline bool not_self(index_t /*b*/, index_t i, index_t j) { return i != j; }

template <class T, class Out = T, std::size_t Rank = 3>
struct distance_problem {
  distance_problem(trial& t, const tensor& left, const tensor& right)
      : t(t),
        p(t.input<T, Rank>("p", left)),
        q(t.input<T, Rank>("q", right)),
        d(t.output<Out, Rank>("d", with_last(left.extents, right.extents[Rank - 2]))) {}

  /// Random points, for sizes {batch, n, m, k}.
  distance_problem(trial& t, const shape& sizes)
      : distance_problem{t, t.uniform({sizes[0], sizes[1], sizes[3]}), t.uniform({sizes[0], sizes[2], sizes[3]})} {}

  [[nodiscard]] tensor expected(reference::metric kind = reference::metric::euclidean, double eps = 0) const {
    return reference::pairwise_distance(t.given(p), t.given(q), kind, eps, roundoff<wide<T>>);
  }

  [[nodiscard]] tensor expected(const reference::distance_function& distance) const {
    return reference::all_pairs(t.given(p), t.given(q), distance);
  }

  trial& t;
  input_view<T, Rank> p;
  input_view<T, Rank> q;
  output_view<Out, Rank> d;
};

}  // namespace test
