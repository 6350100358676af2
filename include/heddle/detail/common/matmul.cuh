#pragma once

#include <heddle/block/main_loop.cuh>
#include <heddle/detail/common/packed_operand.cuh>
#include <heddle/detail/common/partial_sums.cuh>
#include <heddle/functors/reducer.cuh>

namespace heddle::detail {

/// Targets 0 and 2 get A * B^T and the sums of A's rows. If A is two matrices side by side, 1 and 3 get the second's.
template <class Loop, class T>
static __global__ void __launch_bounds__(Loop::threads, 1)
    matmul_kernel(const __grid_constant__ typename Loop::plan plan,
                  const __grid_constant__ partial_sums<accumulator_t<T>> results) {
  using real = accumulator_t<T>;
  using a_values = block::accumulator<real, std::is_same_v<T, double> ? 8 : 16>;
  wait_for_previous_kernel();
  launch_dependents();
  Loop::run(plan, [&](typename Loop::tile& tile) {
    const bool is_pair = plan.a.order() == block::interleave::rows;
    const int which = is_pair ? static_cast<int>(tile.first_row() / 64 % 2) : 0;
    const index_t first_row = is_pair ? tile.first_row() / 128 * 64 : tile.first_row();
    const auto target = [&](int index) {
      return results.parts > 1 ? sum_target(results.part(index, tile.split())) : results.targets[index];
    };

    const bool sums_rows = tile.first_column() == 0 && results.targets[2 + which].is_wanted();
    a_values folded;
    const auto fold = [&](const typename Loop::a_tile& a, int /*step*/) {
      if (!sums_rows) return false;
#pragma unroll
      for (int k = 0; k < Loop::product::depth; k += a_values::columns) {
        folded.zip([](real& sum, real term) { sum += term; }, a_values::load(a, k, plan.a.is_transposed()));
      }
      return false;
    };
    const auto sums = tile.multiply(fold, [] {});

    if (sums_rows) {
      const sum_target to = target(2 + which);
      folded.reduce_rows(sum_reducer<real>{}).for_each([&](int row, real sum) {
        if (first_row + row < to.rows) to.write<T>(first_row + row, 0, sum);
      });
    }
    const sum_target to = target(which);
    if (is_16_bit<T> && to.element_size == sizeof(T)) {
      block::global_rows(to.as<T>(), first_row).store(tile.staging(), sums, tile.first_column());
    } else {
      block::global_rows(to.as<real>(), first_row).store(tile.staging(), sums, tile.first_column());
    }
  });
}

/// A product, with B packed and the depth split where that is faster. B's elements are of type T. Making it takes its
/// scratch, so that a call can fail before it has written anything.
template <class Arithmetic, class T = operand_t<Arithmetic>>
class HEDDLE_PER_MODULE planned_matmul {
 public:
  using operand = operand_t<Arithmetic>;
  using real = accumulator_t<operand>;
  using loop = block::main_loop<operand, 128, block::max_product_columns<Arithmetic>, Arithmetic>;

  planned_matmul(gpu_context& call, const block::tile_source<operand>& a, const block::tile_source<T>& given_b,
                 const cuda::std::array<sum_target, 4>& targets)
      : b(call, given_b, a.rows(), /*is_required=*/true),
        plan(call.device(), a, b.source(), {/*scans=*/false, /*may_split=*/true}),
        results(call, targets, plan.schedule.splits, plan.schedule.splits > 1) {}

  packed_operand<loop, T> b;
  typename loop::plan plan;
  scratch_sums<real> results;
};

template <class Arithmetic, class T>
static void multiply(gpu_context& call, const planned_matmul<Arithmetic, T>& product) {
  using loop = typename planned_matmul<Arithmetic, T>::loop;
  pack(call, product.b);
  call.launch(matmul_kernel<loop, operand_t<Arithmetic>>, dependent(call, product.plan.grid()), product.plan,
              product.results.get());
  if (product.plan.schedule.splits > 1) add_up<operand_t<Arithmetic>>(call, product.results.get());
}

}  // namespace heddle::detail
