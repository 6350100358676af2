#pragma once

#include <heddle/block/gated_matmul.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/triangle_update/normed_input.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// What the host works out once for the general kernel.
struct gated_plan {
  index_t jobs;
  index_t column_groups;  ///< blocks that share a tile of rows
  index_t group_columns;  ///< outputs for each of them
  bool resident;          ///< whether the normalised rows fit in shared memory whole, and so are staged only once
  bool aligned_input, aligned_gate_input, aligned_output;
};

/// Shared memory, followed by more input tiles if the rows are resident.
template <class Matmul, int Rows>
struct gated_storage {
  typename Matmul::weight_tile weights[2][2];  ///< value and gate, in use and on their way
  thread::standardizer<typename Matmul::real> standardizers[2][Rows];
  typename Matmul::real mask[Rows];
  typename Matmul::input_tile inputs[1];
};

/// Biases, gate, mask, residual and store of the tile at (first_row, first_column).
template <class Problem, class Matmul, class Real>
HEDDLE_DEVICE void finish_gated_tile(const Problem& problem, const Matmul& product, const Real* mask, index_t first_row,
                                     index_t first_column, bool aligned) {
  constexpr int run = Matmul::own_columns;
  const index_t column = first_column + Matmul::column(0);
  const int used = static_cast<int>(smaller<index_t>(problem.y.columns - column, run));
  Real outputs[Matmul::own_rows][run];
#pragma unroll
  for (int c = 0; c < run; ++c) {
    const Real bias = c < used ? problem.value.bias[column + c] : Real{0};
    const Real gate_bias = c < used ? problem.gate.bias[column + c] : Real{0};
#pragma unroll
    for (int r = 0; r < Matmul::own_rows; ++r) {
      const Real gated = (product.value(r, c) + bias) * problem.activation(product.gate(r, c) + gate_bias);
      outputs[r][c] = apply_mask(gated, mask[Matmul::row(r)]);
    }
  }
#pragma unroll
  for (int r = 0; r < Matmul::own_rows; ++r) {
    const index_t row = first_row + Matmul::row(r);
    if (row >= problem.rows.end) break;
    if (!Problem::shares_input && problem.adds_residual) {
      const auto residual = problem.input_of_gate().x[row];
#pragma unroll
      for (int c = 0; c < run; ++c) outputs[r][c] += c < used ? convert<Real>(residual[column + c]) : Real{0};
    }
    const auto rounded = thread::pack<typename Problem::output_rows::element>(outputs[r]);
    rounded.store_some(&problem.y[row][column], problem.y.stride, used, aligned);
  }
}

/// The general path, for any type, width and layout. A block normalises a tile of rows and streams the weights past it.
/// A step is one chunk of inputs: for both products if they share their input, else the value's and then the gate's.
template <class Problem, int Rows, int Columns>
static __global__ void __launch_bounds__(Rows* Columns / 32,
                                         min_blocks_per_sm(is_16_bit<typename Problem::arithmetic> ? 2 : 1))
    gated_linear_kernel(const __grid_constant__ Problem problem, gated_plan plan) {
  using matmul = block::gated_matmul<typename Problem::arithmetic, Rows, Columns>;
  using operand = operand_t<typename Problem::arithmetic>;
  constexpr bool shares_input = Problem::shares_input;
  auto& shared = block::dynamic_storage<gated_storage<matmul, Rows>>();

  for (index_t job = blockIdx.x; job < plan.jobs; job += gridDim.x) {
    const index_t first_row = problem.rows.first + job / plan.column_groups * Rows;
    const index_t first_column = job % plan.column_groups * plan.group_columns;
    const index_t end_column = smaller(first_column + plan.group_columns, problem.y.columns);
    const normed_input<matmul, Rows, operand, decltype(Problem::input)> input(
        problem.input, plan.aligned_input, first_row, problem.rows.end, shared.standardizers[0]);
    const normed_input<matmul, Rows, operand, normed_rows<typename Problem::element>> gate_input(
        problem.input_of_gate(), plan.aligned_gate_input, first_row, problem.rows.end, shared.standardizers[1]);
    const index_t value_steps = input.chunks();
    const index_t steps = value_steps + (shares_input ? 0 : gate_input.chunks());

    int buffer = 0;
    const auto fetch_weights = [&](index_t column, index_t step) {
      const index_t gate_step = shares_input ? step : step - value_steps;
      if (column >= end_column || steps == 0) return;
      if (step < value_steps) {
        matmul::load_weights(shared.weights[buffer][0], problem.value.weight.from(column, step * matmul::depth));
      }
      if (gate_step >= 0) {
        matmul::load_weights(shared.weights[buffer][1], problem.gate.weight.from(column, gate_step * matmul::depth));
      }
    };
    fetch_weights(first_column, 0);
    for (int r = thread_id(); r < Rows; r += matmul::threads) {
      shared.mask[r] = problem.mask_of(smaller(first_row + r, problem.rows.end - 1));
    }
    input.measure();
    if constexpr (!shares_input) gate_input.measure();
    __syncthreads();

    for (index_t column = first_column; column < end_column; column += Columns) {
      matmul product;
      for (index_t step = 0; step < steps; ++step) {
        auto& x = (&shared.inputs[0])[plan.resident ? step : 0];
        if (!plan.resident) __syncthreads();
        if (!plan.resident || column == first_column) {
          if (shares_input || step < value_steps) {
            input.stage(x, step);
          } else {
            gate_input.stage(x, step - value_steps);
          }
        }
        matmul::wait_for_weights();
        __syncthreads();
        const auto& weights = shared.weights[buffer];
        buffer ^= 1;
        fetch_weights(step + 1 < steps ? column : column + Columns, step + 1 < steps ? step + 1 : 0);
        if constexpr (shares_input) {
          product.accumulate(x, weights[0], weights[1]);
        } else if (step < value_steps) {
          product.accumulate_value(x, weights[0]);
        } else {
          product.accumulate_gate(x, weights[1]);
        }
      }
      finish_gated_tile(problem, product, shared.mask, first_row, column, plan.aligned_output);
    }
    __syncthreads();
  }
}

template <class Problem, int Rows, int Columns>
static void launch_general_gated_linear(gpu_context& call, const Problem& problem, tile<Rows, Columns> /*tile*/) {
  using matmul = block::gated_matmul<typename Problem::arithmetic, Rows, Columns>;
  const auto& gate_x = problem.input_of_gate().x;
  const index_t steps = ceil_div<index_t>(problem.input.x.columns, matmul::depth) +
                        (Problem::shares_input ? 0 : ceil_div<index_t>(gate_x.columns, matmul::depth));
  const std::size_t min_bytes = sizeof(gated_storage<matmul, Rows>);
  const std::size_t resident_bytes = min_bytes + larger<index_t>(steps - 1, 0) * sizeof(typename matmul::input_tile);
  const bool resident = resident_bytes <= static_cast<std::size_t>(call.device().shared_bytes_per_block);

  // With too few rows to fill the device, blocks split the outputs as well.
  const index_t row_tiles = ceil_div<index_t>(problem.rows.end - problem.rows.first, Rows);
  const index_t wanted_groups = ceil_div<index_t>(call.device().multiprocessors, row_tiles);
  const index_t group_columns = round_up<index_t>(ceil_div(problem.y.columns, wanted_groups), Columns);
  const index_t groups = ceil_div(problem.y.columns, group_columns);
  const gated_plan plan{row_tiles * groups,
                        groups,
                        group_columns,
                        resident,
                        aligns_to_packets(problem.input.x),
                        aligns_to_packets(gate_x),
                        aligns_to_packets(problem.y)};
  call.launch(gated_linear_kernel<Problem, Rows, Columns>,
              {plan.jobs, matmul::threads, resident ? resident_bytes : min_bytes}, problem, plan);
}

}  // namespace heddle::detail
