#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/block/warpgroup_matmul.cuh>
#include <heddle/detail/triangle_update/hopper_rows.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// The most inputs that the value and the gate take, and how many warpgroups their registers leave room for.
template <int Depth, int GateDepth, int Warpgroups>
struct hopper_shape {
  static constexpr int depth = Depth;
  static constexpr int gate_depth = GateDepth;
  static constexpr int warpgroups = Warpgroups;
  static constexpr int threads = Warpgroups * warpgroup_size;
  /// Left alone, two warpgroups fall into step, and neither's norm overlaps the other's products.
  static constexpr bool ping_pongs = Warpgroups == 2;
};

/// The outputs of all the problems come in chunks of 64, and a block keeps the weights of a few chunks.
struct hopper_plan {
  int tiles;
  int chunks_per_problem;
  int chunks_per_block;
  int column_groups;  ///< neighbouring blocks that take the same rows, for other chunks
  divisor by_pitch;
};

/// Shared memory is a `chunk` for each that the block keeps, then the norms.
template <class Problem, class Shape>
struct hopper_layout {
  static constexpr int run = packet_size<typename Problem::element>;
  using value_matmul = block::warpgroup_matmul<typename Problem::arithmetic, Shape::depth, run>;
  using gate_matmul = block::warpgroup_matmul<typename Problem::arithmetic, Shape::gate_depth, run>;

  struct chunk {
    typename value_matmul::storage value;
    typename gate_matmul::storage gate;
    alignas(packet_bytes) float biases[2][value_matmul::columns];
  };

  struct norms {
    staged_norm<Shape::depth> value;
    staged_norm<Shape::gate_depth> gate;
  };

  static constexpr int other_bytes = sizeof(norms) + block::dynamic_storage_bytes<chunk>() - sizeof(chunk);
};

/// One warpgroup fills a chunk with the weights and biases from output `first` on.
template <class Layout, class Problem>
HEDDLE_DEVICE void load_chunk(typename Layout::chunk& chunk, const Problem& problem, index_t first) {
  constexpr int columns = Layout::value_matmul::columns;
  const int which = thread_id() / columns % 2;
  const index_t output = first + thread_id() % columns;
  const float bias = output < problem.y.columns ? (which == 0 ? problem.value : problem.gate).bias[output] : 0;
  Layout::value_matmul::load_weights(chunk.value, problem.value.weight.from(first, 0));
  Layout::gate_matmul::load_weights(chunk.gate, problem.gate.weight.from(first, 0));
  chunk.biases[which][thread_id() % columns] = bias;
}

template <class Matmul>
HEDDLE_DEVICE typename Matmul::sums sums_from(const float* bias) {
  typename Matmul::sums sums;
#pragma unroll
  for (int c = 0; c < Matmul::own_columns; c += 4) {
    const auto four = thread::packet<float>::load(bias + Matmul::column(c));
#pragma unroll
    for (int j = 0; j < 4; ++j) sums(0, c + j) = sums(1, c + j) = four[j];
  }
  return sums;
}

/// A chunk's outputs for a thread's two rows. The gate's activation overlaps the value's product.
template <class Layout, class Problem>
HEDDLE_DEVICE void gate_chunk(float (&outputs)[2][Layout::value_matmul::own_columns], const Problem& problem,
                              const typename Layout::chunk& chunk, const typename Layout::value_matmul::input& x,
                              const typename Layout::gate_matmul::input& gate_x) {
  using value_matmul = typename Layout::value_matmul;
  using gate_matmul = typename Layout::gate_matmul;
  constexpr int count = value_matmul::own_columns;
  auto gate = sums_from<gate_matmul>(chunk.biases[1]);
  auto value = sums_from<value_matmul>(chunk.biases[0]);
  gate_matmul::prepare(gate);
  value_matmul::prepare(value);
  gate_matmul::start(gate, gate_x, chunk.gate);
  value_matmul::start(value, x, chunk.value);
  gate_matmul::template finish<1>(gate);
#pragma unroll
  for (int i = 0; i < 2 * count; ++i) outputs[i % 2][i / 2] = problem.activation(gate(i % 2, i / 2));
  value_matmul::finish(value);
#pragma unroll
  for (int i = 0; i < 2 * count; ++i) outputs[i % 2][i / 2] *= value(i % 2, i / 2);
}

/// Adds a thread's part of two rows from column `first` on.
template <class Matmul, int Run, class T>
HEDDLE_DEVICE void add_rows(float (&outputs)[2][Matmul::own_columns], const row_set<const T>& x, const row_pair& own,
                            index_t first) {
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const T* from = x[own.row[r]].data + first;
#pragma unroll
    for (int c = 0; c < Matmul::own_columns; c += Run) {
      const bool exists = first + Matmul::column(c) < x.columns;
      const auto run = exists ? thread::packet<T, Run>::load(from + Matmul::column(c)) : thread::packet<T, Run>{};
#pragma unroll
      for (int j = 0; j < Run; ++j) outputs[r][c + j] += convert<float>(run[j]);
    }
  }
}

/// The Hopper path, for Count problems that differ only in their weights and where their y starts. The weights stay in
/// shared memory for the kernel's whole life. Each warpgroup then works on its own: it takes 64 rows into
/// registers, normalises them, and multiplies them by each chunk. One's loads overlap the others' products.
///
/// Where it was built without wgmma its launch bound is one warp, which is how the host can tell.
template <class Problem, std::size_t Count, class Shape>
static __global__ void __launch_bounds__(HEDDLE_HAS_WGMMA ? Shape::threads : warp_size, 1)
    hopper_gated_linear_kernel(const __grid_constant__ cuda::std::array<Problem, Count> problems,
                               const __grid_constant__ hopper_plan plan) {
#if HEDDLE_HAS_WGMMA
  using layout = hopper_layout<Problem, Shape>;
  using matmul = typename layout::value_matmul;
  using gate_matmul = typename layout::gate_matmul;
  constexpr bool has_register_pressure =
      is_16_bit<typename Problem::element> && (Problem::shares_input ? 0 : Shape::depth) + Shape::gate_depth >= 384;
  const Problem& common = problems[0];
  auto* chunks = &block::dynamic_storage<typename layout::chunk>();
  auto& norms = *reinterpret_cast<typename layout::norms*>(chunks + plan.chunks_per_block);

  const int first_chunk = static_cast<int>(blockIdx.x) % plan.column_groups * plan.chunks_per_block;
  const int own_chunks = smaller(plan.chunks_per_block, int{Count} * plan.chunks_per_problem - first_chunk);
  const auto problem_of = [&](int chunk) {
    return Count > 1 ? int{first_chunk + chunk >= plan.chunks_per_problem} : 0;
  };
  const auto column_of = [&](int chunk) {
    return (first_chunk + chunk - problem_of(chunk) * plan.chunks_per_problem) * matmul::columns;
  };
  const int warpgroup = warp::permute(thread_id() / warpgroup_size, 0);  // tells the compiler that it is uniform
  const int row_blocks = static_cast<int>(gridDim.x) / plan.column_groups;
  const int first_tile = warpgroup * row_blocks + static_cast<int>(blockIdx.x) / plan.column_groups;
  const auto rows_of = [&](int tile) {
    return row_pair(common.rows, plan.by_pitch, tile * matmul::rows + matmul::row(0));
  };
  const auto prefetch_tile = [&](int tile) {
    const row_pair later = rows_of(tile);
    prefetch_rows(common.input.x, later);
    if constexpr (Problem::shares_input) {
      if (const void* mask = common.mask.address(later.row[0])) prefetch(mask);
    } else {
      prefetch_rows(common.gate_input.x, later);
    }
  };

  prefetch_tile(first_tile);
  norms.gate.load(common.input_of_gate());
  if constexpr (!Problem::shares_input) norms.value.load(common.input);
#pragma unroll 1
  for (int c = warpgroup; c < own_chunks; c += Shape::warpgroups) {
    load_chunk<layout>(chunks[c], problems[problem_of(c)], column_of(c));
  }
  __syncthreads();

#pragma unroll 1
  for (int tile = first_tile; tile < plan.tiles; tile += Shape::warpgroups * row_blocks) {
    row_pair own = rows_of(tile);
    loaded_rows<gate_matmul, layout::run, normed_rows<typename Problem::element>> gate_rows(common.input_of_gate(),
                                                                                            own);
    typename gate_matmul::input gate_x;
    typename matmul::input separate_x;
    float mask[] = {1, 1};
    bool scales = false;  // most masks hold only 0 and 1, and the stores see to those
    if constexpr (Problem::shares_input) {
      if constexpr (has_register_pressure) {
        // Such rows take every register while they are normalised, so their place and mask come afterwards.
        gate_rows.template normalize<true>(gate_x, norms.gate);
        own = rows_of(static_cast<int>(opaque(tile)));
      }
      const float either = common.mask[thread_id() % 2 == 0 ? own.row[0] : own.row[1]];
      scales = __any_sync(all_lanes, either != 0 && either != 1) != 0;
      mask[0] = warp::permute<2>(either, 0);
      mask[1] = warp::permute<2>(either, 1);
      if constexpr (!has_register_pressure) gate_rows.template normalize<true>(gate_x, norms.gate);
    } else {
      gate_rows.template normalize<!has_register_pressure>(gate_x, norms.gate);
      loaded_rows<matmul, layout::run, decltype(Problem::input)>(common.input, own)
          .template normalize<!has_register_pressure>(separate_x, norms.value);
    }
    prefetch_tile(tile + Shape::warpgroups * row_blocks);
    const index_t offsets[] = {common.y.rows(own.row[0]), common.y.rows(own.row[1])};
    if (Shape::ping_pongs && tile >= row_blocks) ping_pong_wait(warpgroup);

#pragma unroll 1
    for (int c = 0; c < own_chunks; ++c) {
      float outputs[2][matmul::own_columns];
      if constexpr (Problem::shares_input) {
        gate_chunk<layout>(outputs, common, chunks[c], gate_x, gate_x);
        if (scales) {
#pragma unroll
          for (int i = 0; i < 2 * matmul::own_columns; ++i) outputs[i % 2][i / 2] *= mask[i % 2];
        }
      } else {
        gate_chunk<layout>(outputs, common, chunks[c], separate_x, gate_x);
        if (common.adds_residual) add_rows<matmul, layout::run>(outputs, common.gate_input.x, own, column_of(c));
      }
      if (Shape::ping_pongs && c == own_chunks - 1 && tile + row_blocks < plan.tiles) ping_pong_arrive(warpgroup);
      auto* first = at_column(problems[problem_of(c)].y.data, common.y, column_of(c) + matmul::column(0));
      store_rows<matmul, layout::run>(common.y, {first + offsets[0], first + offsets[1]}, own,
                                      {mask[0] != 0, mask[1] != 0}, static_cast<int>(common.y.columns) - column_of(c),
                                      outputs);
    }
  }
#endif
}

}  // namespace heddle::detail
