#pragma once

#include <heddle/core/config.cuh>

namespace heddle {

/// Option of cross_entropy: a line with this target has a loss and gradients of exactly 0, whatever its scores.
struct ignore_index {
  index_t value;  ///< the target to ignore, which need not name a class
};

/// Option of cross_entropy: a share is taken from the target and spread evenly over all the classes.
struct label_smoothing {
  double value;  ///< the share, from 0 to 1
};

}  // namespace heddle
