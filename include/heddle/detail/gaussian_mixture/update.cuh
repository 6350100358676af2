#pragma once

#include <cmath>
#include <limits>

#include <heddle/core/bad_data.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/gaussian_mixture/problem.cuh>

// The steps that take sufficient statistics to parameters. Rounding can leave a singular covariance indefinite by more
// than the regularization, so each has two candidates: itself, and itself with its diagonal raised past that rounding.

namespace heddle::detail {

template <class Real, class Layout>
struct update_problem {
  static constexpr double epsilon = std::numeric_limits<Real>::epsilon();
  static constexpr double largest = std::numeric_limits<Real>::max();
  static constexpr double negligible_weight = 0x1p-60;

  strided<const double> statistics;
  folded_mixture<Real, Layout> mixture;
  double regularization;
  matrix_set<double> candidates;  ///< [components * 2, dimensions, dimensions], or one column if they are diagonal
  int* info;                      ///< of their factorisation
  fault_sink faults;

  [[nodiscard]] HEDDLE_HOST_DEVICE double mass(index_t k) const { return statistics[mixture.layout().mass(k)]; }
  [[nodiscard]] HEDDLE_HOST_DEVICE double total() const { return statistics[Layout::total_weight]; }

  /// From the old mean to the new.
  [[nodiscard]] HEDDLE_HOST_DEVICE double shift(index_t k, index_t i) const {
    return statistics[mixture.layout().first_moment(k, i)] / mass(k);
  }
};

/// Visits (candidate, i, j): an entry of a covariance. One whose factor would overflow is made to fail.
template <class Real, class Layout>
struct propose_covariance : update_problem<Real, Layout> {
  HEDDLE_HOST_DEVICE void operator()(index_t candidate, index_t i, index_t column) const {
    const index_t k = candidate / 2;
    const index_t j = is_diagonal<Layout> ? i : column;
    const double second = this->statistics[second_moment_at(this->mixture.layout(), k, i, j)] / this->mass(k);
    const auto terms = static_cast<double>(this->candidates.first.columns);
    const double rounding = candidate % 2 == 0 ? 0 : 16 * terms * this->epsilon * second;
    const double entry =
        second - this->shift(k, i) * this->shift(k, j) + (i == j ? this->regularization + rounding : 0);
    this->candidates[candidate](i, column) =
        std::sqrt(std::fabs(second)) < this->largest ? entry : not_a_number<double>;
  }
};

/// Step candidate: the factorisation of a diagonal covariance.
struct take_roots {
  matrix_set<double> candidates;
  int* info;

  HEDDLE_HOST_DEVICE void operator()(index_t candidate) const {
    const matrix<double> variances = candidates[candidate];
    bool fails = false;
    for (index_t i = 0; i < variances.rows; ++i) {
      fails = fails || !(variances(i, 0) > 0);
      variances(i, 0) = std::sqrt(variances(i, 0));
    }
    info[candidate] = int{fails};
  }
};

/// Step (k, i), for i up to and including the dimensions: a row of a factor with its mean's entry, or the weight.
template <class Real, class Layout>
struct adopt_parameters : update_problem<Real, Layout> {
  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const auto& [weights, means, factors] = this->mixture;
    const index_t k = at / (means.columns + 1);
    const index_t i = at % (means.columns + 1);
    if (this->total() == 0) return;
    const double weight = this->mass(k) / this->total();
    const bool is_empty = 0 <= weight && weight <= this->negligible_weight;
    const index_t candidate = 2 * k + (this->info[2 * k] == 0 ? 0 : 1);
    if (!is_empty && (this->info[candidate] != 0 || !(weight > 0 && weight < this->largest))) {
      this->faults.report(fault::covariance, k);
    } else if (i == means.columns) {
      weights[k] = static_cast<Real>(weight);
    } else if (!is_empty) {
      means(k, i) = static_cast<Real>(means(k, i) + this->shift(k, i));
      for (index_t j = 0; j < this->candidates.first.columns; ++j)
        factors[k](i, j) = static_cast<Real>(this->candidates[candidate](i, j));
    }
  }
};

struct copy_double {
  const double* from;
  double* to;

  HEDDLE_HOST_DEVICE void operator()(index_t /*only*/) const { *to = *from; }
};

}  // namespace heddle::detail
