#pragma once

#include <heddle/block/main_loop.cuh>
#include <heddle/detail/common/dependent_launch.cuh>

namespace heddle::detail {

template <class Loop, class Out>
static __global__ void __launch_bounds__(Loop::threads, 1)
    batch_product_kernel(const __grid_constant__ typename Loop::plan plan, matrix<Out> first, index_t step) {
  wait_for_previous_kernel();
  launch_dependents();
  Loop::run(plan, [&](typename Loop::tile& tile) {
    const auto sums = tile.multiply();
    matrix<Out> to = first;
    to.data += (tile.split() * plan.schedule.batch + tile.entry()) * step;
    tile.store(sums, to);
  });
}

/// Writes A * B^T for each entry of the batch, `step` elements apart. Each split of the depth writes a whole batch,
/// after that of the split before.
template <class Loop, class Out>
static void multiply_batch(gpu_context& call, const typename Loop::plan& plan, const matrix<Out>& first, index_t step) {
  call.launch(batch_product_kernel<Loop, Out>, dependent(call, plan.grid()), plan, first, step);
}

/// Only the GPUs made for computing multiply bf16 much more than six times as fast as float, and double at speed.
inline bool has_fast_wide_products(const device_state& device) {
  return device.generation == 9 || device.generation == 10;
}

}  // namespace heddle::detail
