#pragma once

#include <cmath>

#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/common/team_steps.cuh>

// `cosine` and `correlation` are half the squared distance between copies of the points at length 1.

namespace heddle::detail {

/// The teams for a step on each point. They depend on the dimensions alone, so that equal points get equal sums.
inline step_teams teams_for_points(index_t dimensions) {
  return {dimensions > 4096 ? team_step_threads : smaller<index_t>(dimensions / 4, warp_size), /*across=*/false};
}

/// Point `at` among those of all the sets.
template <class T>
HEDDLE_HOST_DEVICE strided<T> point_at(const matrix_set<T>& sets, index_t at) {
  return sets.batch.size == 1 ? sets.first.row(at) : sets[at / sets.first.rows].row(at % sets.first.rows);
}

/// A point at length 1, worked out in double and near 1, so that nothing overflows or cancels.
template <class T>
class unit_point {
 public:
  template <class Team>
  HEDDLE_HOST_DEVICE unit_point(const strided<const T>& point, bool centres, const Team& team) : point_(point) {
    if constexpr (std::is_same_v<T, double>) {
      const double size = team.sum(point.size, [&](index_t k) { return std::fabs(point[k]); });
      shrink_ = std::ldexp(1.0, size > 0 ? -smaller(larger(std::ilogb(size), -1000), 1020) : 0);
    }
    if (centres && point.size > 0) {
      origin_ = convert<double>(point[0]) * shrink_;
      mean_ = team.sum(point.size, [&](index_t k) { return centred(k); }) / static_cast<double>(point.size);
    }
    scale_ = 1 / std::sqrt(team.sum(point.size, [&](index_t k) { return centred(k) * centred(k); }));
  }

  HEDDLE_HOST_DEVICE double operator[](index_t k) const { return centred(k) * scale_; }

  [[nodiscard]] HEDDLE_HOST_DEVICE double over_length(double value) const { return value * scale_ * shrink_; }

 private:
  [[nodiscard]] HEDDLE_HOST_DEVICE double centred(index_t k) const {
    return convert<double>(point_[k]) * shrink_ - origin_ - mean_;
  }

  strided<const T> point_;
  double shrink_ = 1, origin_ = 0, mean_ = 0, scale_ = 1;
};

/// A team's step on each point.
template <class T>
struct copy_as_unit {
  matrix_set<const T> from;
  accumulator_t<T>* to;  ///< dense
  bool centres;

  template <class Team>
  HEDDLE_HOST_DEVICE void operator()(index_t at, const Team& team) const {
    const index_t dimensions = from.first.columns;
    const unit_point<T> unit(point_at(from, at), centres, team);
    team.for_each(dimensions, [&](index_t k) { to[at * dimensions + k] = convert<accumulator_t<T>>(unit[k]); });
  }
};

/// The same for its gradient, from that of its copy.
template <class T>
struct copy_as_unit_backward {
  matrix_set<const T> points;
  const accumulator_t<T>* of_units;  ///< dense
  matrix_set<T> of_points;
  bool centres;

  template <class Team>
  HEDDLE_HOST_DEVICE void operator()(index_t at, const Team& team) const {
    const index_t dimensions = points.first.columns;
    const unit_point<T> unit(point_at(points, at), centres, team);
    const auto given = [&](index_t k) -> double { return of_units[at * dimensions + k]; };
    const double along = team.sum(dimensions, [&](index_t k) { return given(k) * unit[k]; });
    const double mean = centres ? team.sum(dimensions, given) / static_cast<double>(dimensions) : 0;
    const strided<T> to = point_at(of_points, at);
    team.for_each(dimensions,
                  [&](index_t k) { to[k] = convert<T>(unit.over_length(given(k) - mean - along * unit[k])); });
  }
};

}  // namespace heddle::detail
