#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/gaussian_mixture/scores.cuh>

namespace heddle::detail {

template <class Real>
struct point_in_place {
  static constexpr bool is_one_band = false;
  static constexpr int known_padding = 0;
  const score_problem<Real>* problem;
  index_t point;

  HEDDLE_HOST_DEVICE void load(int j, Real (&x)[1]) const { x[0] = problem->coordinate(problem->offset_of(point), j); }

  template <int Band>
  HEDDLE_HOST_DEVICE void prefetch(const Real* /*band*/, int /*columns*/, int /*stride*/) const {}
};

template <index_t Dimensions, class Real>
void run_mixture_scores(cpu_context& call, const score_problem<Real>& problem) {
  for (index_t point = 0; call.ok() && point < problem.points.rows; ++point) {
    mixture_scores<Real, 1> scores{point};
    scores.template accumulate<4>(problem, point_in_place<Real>{&problem, point});
    scores.finish(problem);
  }
}

}  // namespace heddle::detail
