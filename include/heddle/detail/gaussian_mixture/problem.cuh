#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/functors/mixture.cuh>

namespace heddle::detail {

template <class T>
struct folded_mixture {
  strided<T> weights;
  matrix<T> means;
  matrix_set<T> factors;

  [[nodiscard]] HEDDLE_HOST_DEVICE mixture_layout layout() const { return {means.rows, means.columns}; }
};

}  // namespace heddle::detail
