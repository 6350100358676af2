#pragma once

#include <heddle/detail/gaussian_mixture/scores.cuh>

namespace heddle::detail {

/// The points of a run are dealt out to slices, each of which has statistics of its own.
template <class Real, class Layout>
struct moment_problem {
  scored_run<Real> run;
  Layout layout;
  matrix<double> partials;  ///< [slices, statistics]
  index_t slice_size;
};

}  // namespace heddle::detail
