#pragma once

#include <heddle/core/bad_data.cuh>
#include <heddle/core/folded.cuh>

namespace heddle::detail {

/// Three passes of step j: clear inverse[j]; claim the place that index[j] names; check that the claim stood.
template <class Index>
struct invert_step {
  strided<const Index> index;
  strided<Index> inverse;
  fault_sink faults;
  int pass;

  HEDDLE_HOST_DEVICE void operator()(index_t j) const {
    if (pass == 0) {
      inverse[j] = -1;
    } else if (index[j] < 0 || index[j] >= inverse.size) {
      faults.report(fault::index, j);
    } else if (pass == 1) {
      raise_to(inverse[index[j]], static_cast<Index>(j));
    } else if (inverse[index[j]] != j) {
      faults.report(fault::repeat, j);
    }
  }

 private:
  /// The last of the claims stands, in whichever order they come.
  static HEDDLE_HOST_DEVICE void raise_to(Index& place, Index value) {
#ifdef __CUDA_ARCH__
    using word = std::conditional_t<sizeof(Index) == sizeof(int), int, long long>;
    atomicMax(reinterpret_cast<word*>(&place), word{value});
#else
    place = larger(place, value);
#endif
  }
};

}  // namespace heddle::detail
