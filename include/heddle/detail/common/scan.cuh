#pragma once

#include <cub/device/device_scan.cuh>
#include <numeric>

#include <heddle/detail/common/sort.cuh>

namespace heddle::detail {

/// Replaces each integer by the sum of those up to it. There are fewer than 2^31.
template <class Int>
static void running_sums(gpu_context& call, Int* values, index_t count) {
  if (count == 0) return;
  std::size_t bytes = 0;
  const auto scan = [&](void* workspace) {
    call_cub(call, [&] {
      return cub::DeviceScan::InclusiveSum(workspace, bytes, values, values, static_cast<int>(count), call.stream());
    });
  };
  scan(nullptr);
  scan(call.scratch<char>(static_cast<index_t>(bytes)).get());
}

template <class Int>
void running_sums(cpu_context& call, Int* values, index_t count) {
  if (call.ok()) std::partial_sum(values, values + count, values);
}

}  // namespace heddle::detail
