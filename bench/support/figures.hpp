#pragma once

#include <string_view>

namespace bench {

/// What a workload is measured against, in microseconds on an H100 80GB HBM3; 0 where there is no such figure.
struct figures {
  std::string_view id;
  double limit = 0;       ///< the larger of least bytes over bandwidth and least arithmetic over peak
  std::string_view peer;  ///< the fastest other implementation on record
  double peer_time = 0;

  /// The figures for `factor` times the work.
  figures scaled(double factor) const;
};

/// All zeros for a workload that has none.
figures recorded_figures(std::string_view id);

}  // namespace bench
