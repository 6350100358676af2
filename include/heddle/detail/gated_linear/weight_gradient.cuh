#pragma once

#include <heddle/detail/common/partial_sums.cuh>
#include <heddle/detail/gated_linear/epilogues.cuh>
#include <heddle/detail/gated_linear/resident_block.cuh>

// The second half of the backward pass of a narrow layer. A warpgroup keeps the gradients of one chunk of the weights
// in its registers, and goes through a share of the normalised rows. It works out the value and the gate transposed,
// as w * n^T, so that their gradients are the first operand of dw = d^T * n as they lie in the registers.

namespace heddle::detail {

/// The value's things come first, and then the gate's.
template <class T, class Arithmetic, class Activation>
struct weight_gradient_problem {
  cuda::std::array<block::tile_source<Arithmetic>, 2> inputs;  ///< normalised, in scratch, and transposed
  cuda::std::array<block::tile_source<T>, 2> weights;
  block::tile_source<Arithmetic> dy;
  cuda::std::array<parameter_vector<T>, 2> biases;
  const float* factors;  ///< of the mask, padded to whole tiles; null if there is none
  Activation activation;
  partial_sums<float> sums;  ///< both weights', and then both biases'
  int distinct_inputs;       ///< 1 if the value and the gate read the same rows

  /// Set at the launch. A warpgroup's weights take that many steps of the inputs for each layer.
  int row_tiles = 0, stages = 0, steps[2] = {};
};

/// The problem for a layer whose value and gate read those rows.
template <class T, class Arithmetic, class Activation>
weight_gradient_problem<T, Arithmetic, Activation> weight_gradient_of(
    const projection<T>& value, const projection<T>& gate, const matrix<Arithmetic>& of_value,
    const matrix<Arithmetic>& of_gate, const row_set<const Arithmetic>& dy, const float* factors,
    const Activation& activation, const partial_sums<float>& sums) {
  return {{of_value.transposed(), of_gate.transposed()},
          {value.weight, gate.weight},
          dy,
          {value.bias, gate.bias},
          factors,
          activation,
          sums,
          of_value.data == of_gate.data ? 1 : 2};
}

/// The stages of the inputs follow it. Then come each warpgroup's weights, and its stages of dy.
template <class T>
struct alignas(swizzle_alignment) weight_gradient_storage {
  using panel = block::shared_tile<T, 64>;
  using input_tile = block::shared_tile<T, narrow_inputs>;

  resident_weights<panel, 4> arrival;
  typename block::pipeline<input_tile>::storage inputs[2];
  typename block::pipeline<panel>::storage dy[2];
  block::store_staging staging[8];
};

/// One of a chunk's two linear layers.
template <class T>
class layer_gradient {
  using forward = block::tile_product<T, 64>;
  using backward = block::tile_product<T, narrow_inputs>;

 public:
  using part = typename forward::sums;

  // The shuffle makes the biases arrive here. In the loop, a wait for them would also wait for later loads.
  template <class Biases>
  HEDDLE_DEVICE layer_gradient(const Biases& biases, index_t first_output, index_t outputs)
      : biases_([&](int row) {
          return warp::permute<4>(first_output + row < outputs ? biases[first_output + row] : 0, 0);
        }) {}

  /// Starts the layer's results for a tile of rows.
  HEDDLE_DEVICE void start_forward(part& to, const typename forward::a_tile* w, bool is_transposed,
                                   typename backward::b_tile& n, int steps) const {
    to.zip([](float& sum, float bias) { sum = bias; }, biases_);
    forward::start(to, w[0], n.panel(0), {is_transposed, false});
    if (steps > 1) forward::start(to, w[1], n.panel(1), {is_transposed, false});
  }

  /// Takes their gradient.
  HEDDLE_DEVICE void set(part& d) {
    d.zip([](float value, float& sum) { sum += value; }, of_bias_);
    d_.set(0, d);
  }
  HEDDLE_DEVICE void start_backward(const typename backward::b_tile& n, int steps) {
    backward::start(of_weights_, d_, n, {false, true, 64 * steps});
  }
  HEDDLE_DEVICE void finish_backward() { backward::finish(of_weights_); }

  HEDDLE_DEVICE void write(block::store_staging& staging, const matrix<float>& dw, const matrix<float>& db,
                           index_t first_output) const {
    block::global_rows(dw, first_output).store(staging, of_weights_, 0);
    of_bias_.map([](int /*row*/, float sum) { return warp::all_sum<4>(sum); }).for_each([&](int row, float sum) {
      if (first_output + row < db.rows) db(first_output + row, 0) = sum;
    });
  }

 private:
  block::row_values<float> biases_, of_bias_;
  typename backward::a_registers d_;
  typename backward::sums of_weights_;
};

/// A block has one or two warpgroups, and blockIdx.x counts their groups of chunks. blockIdx.y is its share of the
/// rows.
/// IsWhole promises that dy has TMA.
template <bool IsWhole, class T, class Arithmetic, class Activation>
static __global__ void __launch_bounds__(resident_launch_bound<2>, 1)
    weight_gradient_kernel(const __grid_constant__ weight_gradient_problem<T, Arithmetic, Activation> problem) {
#if HEDDLE_HAS_WGMMA
  using storage = weight_gradient_storage<Arithmetic>;
  using input_ring = block::pipeline<typename storage::input_tile>;
  using dy_ring = block::pipeline<typename storage::panel>;
  auto& shared = block::dynamic_storage<storage>();
  const int warp = warp::permute(thread_id() / warp_size, 0);  // tells the compiler that it is uniform
  const int warpgroup = warp / 4;
  const index_t outputs = problem.weights[0].rows();
  const int first_chunk = 2 * static_cast<int>(blockIdx.x);
  const int chunks = index_t{first_chunk + 1} * 64 < outputs ? 2 : 1;
  const int chunk = first_chunk + warpgroup;
  const int last = problem.distinct_inputs - 1;
  const int stages = problem.stages;
  const int row_tiles = problem.row_tiles;
  auto* const input_tiles = reinterpret_cast<typename storage::input_tile*>(&shared + 1);
  const auto panels_of = [&](int group, int layer) {
    return &input_tiles[(last + 1) * stages].panel(group * (problem.steps[0] + problem.steps[1] + stages) +
                                                   (layer > 0 ? problem.steps[0] : 0) +
                                                   (layer > 1 ? problem.steps[1] : 0));
  };
  const input_ring inputs[] = {{shared.inputs[0], input_tiles, stages, problem.inputs[0]},
                               {shared.inputs[last], input_tiles + last * stages, stages, problem.inputs[1]}};
  const dy_ring dy(shared.dy[warpgroup], panels_of(warpgroup, 2), stages, problem.dy);
  if (thread_id() == 0) inputs[0].initialize(4 * chunks);
  if (thread_id() == 0 && last > 0) inputs[1].initialize(4 * chunks);
  if (thread_id() % warpgroup_size == warp_size) dy.initialize(4);
  const auto list = [&](const auto& visit) {
#pragma unroll 1
    for (int i = 0; i < 2 * chunks; ++i)
      visit(i, panels_of(i / 2, i % 2), problem.weights[i % 2], first_chunk + i / 2, problem.steps[i % 2]);
  };
  wait_for_previous_kernel();
  launch_dependents();
  shared.arrival.start(list, warp, static_cast<int>(blockDim.x) / warp_size);
  __syncthreads();
  if (warpgroup >= chunks) return;
  layer_gradient<Arithmetic> layers[] = {{problem.biases[0], index_t{chunk} * 64, outputs},
                                         {problem.biases[1], index_t{chunk} * 64, outputs}};
  shared.arrival.wait(list);

  // A turn of the loop takes one tile of rows, and then asks for a later one. A spare stage lets the first warpgroup,
  // which fills the rings of the inputs, be a tile ahead of the other.
  const int step = static_cast<int>(gridDim.y);
  const int lead = (stages - 1) * step;
  auto* const factors = reinterpret_cast<float*>(&shared.staging[warp]);
  typename input_ring::position input_filled;
  typename input_ring::position input_taken;
  typename dy_ring::position dy_filled;
  typename dy_ring::position dy_taken;
  thread::packet<float, 2> own_factors;
  // The warpgroups take turns at the activation, so that it overlaps the other's products.
  const bool takes_turns = chunks > 1;
  if (takes_turns && warpgroup == 1) ping_pong_arrive(1);
#pragma unroll 1
  for (int tile = static_cast<int>(blockIdx.y) - lead; tile < row_tiles; tile += step) {
    const bool is_masked = problem.factors != nullptr && any_lane(own_factors[0] != 1 || own_factors[1] != 1);
    own_factors.store(factors + 2 * lane_id());
    if (problem.factors != nullptr && tile + step >= 0 && tile + step < row_tiles)
      own_factors = decltype(own_factors)::load(problem.factors + index_t{tile + step} * 64 + 2 * lane_id());
    if (tile >= 0) {
      typename storage::input_tile* const n[] = {&inputs[0].wait(input_taken, false),
                                                 &inputs[1].wait(input_taken, false)};
      typename layer_gradient<Arithmetic>::part parts[2];
#pragma unroll
      for (int i = 0; i < 2; ++i)
        layers[i].start_forward(parts[i], panels_of(warpgroup, i), problem.weights[i].is_transposed(), *n[i],
                                problem.steps[i]);
      const auto& dy_tile = dy.wait(dy_taken, false);
#pragma unroll
      for (auto& each : parts) block::tile_product<Arithmetic, 64>::finish(each);
      if (takes_turns) ping_pong_wait(warpgroup);
#pragma unroll
      for (int k = 0; k < 64; k += 32) {
        auto given = block::accumulator<float, 32>::load(dy_tile, k, !problem.dy.is_transposed());
        if (is_masked) given.zip([](float& value, float factor) { value = apply_mask(value, factor); }, factors + k);
        auto value = parts[0].template part<32>(k);
        auto gate = parts[1].template part<32>(k);
        differentiate_parts(value, gate, given, problem.activation);
        parts[0].set(k, value);
        parts[1].set(k, gate);
      }
      if (takes_turns) ping_pong_arrive(warpgroup);
      dy.release(dy_taken);
#pragma unroll
      for (int i = 0; i < 2; ++i) layers[i].set(parts[i]);
#pragma unroll
      for (int i = 0; i < 2; ++i) layers[i].start_backward(*n[i], problem.steps[i]);
#pragma unroll
      for (auto& each : layers) each.finish_backward();
      inputs[0].release(input_taken);
      if (last > 0) inputs[1].release(input_taken);
      input_taken = inputs[0].next(input_taken);
      dy_taken = dy.next(dy_taken);
    }
    if (tile + lead >= row_tiles) continue;
    if constexpr (IsWhole) {
      if (warp % 4 == 0 && elect_one()) dy.fill_by_tma(dy_filled, problem.dy, {tile + lead, chunk});
    } else {
      dy.prefetch(problem.dy, {tile + lead + step, chunk});
      dy.fill(dy_filled, problem.dy, {tile + lead, chunk});
    }
    if (warp == 1 && elect_one()) {
      inputs[0].fill_by_tma(input_filled, problem.inputs[0], {0, tile + lead});
      if (last > 0) inputs[1].fill_by_tma(input_filled, problem.inputs[1], {0, tile + lead});
    }
    __syncwarp();
    input_filled = inputs[0].next(input_filled);
    dy_filled = dy.next(dy_filled);
  }

  if (takes_turns && warpgroup == 0) ping_pong_wait(0);
  const int part = static_cast<int>(blockIdx.y);
#pragma unroll
  for (int i = 0; i < 2; ++i)
    layers[i].write(shared.staging[warp], problem.sums.part(i, part), problem.sums.part(2 + i, part),
                    index_t{chunk} * 64);
#endif
}

/// The most rows that the kernel's TMA can reach, and the fewest, since one row has no transposed tiles.
inline constexpr index_t most_weight_gradient_rows = index_t{1} << 30;
inline constexpr index_t least_weight_gradient_rows = 2;

/// How many blocks share the rows. Each writes a part of every sum, so it should have a few tiles to show for that.
inline int weight_gradient_parts(const device_state& device, index_t rows, index_t outputs) {
  const index_t most = larger<index_t>(
      outputs > 64 ? device.multiprocessors / ceil_div<index_t>(outputs, 128) : 2 * device.multiprocessors, 1);
  return static_cast<int>(smaller(ceil_div<index_t>(rows, 4 * 64), most));
}

/// Enqueues the kernel, and the addition of its parts.
template <class T, class Arithmetic, class Activation>
static void weight_gradient(gpu_context& call, weight_gradient_problem<T, Arithmetic, Activation> problem) {
  using storage = weight_gradient_storage<Arithmetic>;
  if (problem.sums.size() == 0) return;
  const device_state& device = call.device();
  problem.dy.enable_tma(device);
  for (int i = 0; i < 2; ++i) {
    problem.inputs[i].enable_tma(device);
    if (!problem.inputs[i].has_tma()) call.fail(errc::cuda_failure, "the driver refused a tensor map");
    if constexpr (is_16_bit<T>) problem.weights[i].enable_tma(device);
    problem.steps[i] = static_cast<int>(ceil_div<index_t>(problem.weights[i].depth(), 64));
  }
  // With only one chunk, two blocks share a multiprocessor. The driver takes some of the shared memory for each.
  const index_t outputs = problem.weights[0].rows();
  const int warpgroups = outputs > 64 ? 2 : 1;
  const int room = warpgroups == 2 ? device.shared_bytes_per_block : device.shared_bytes_per_block / 2 - 1024;
  constexpr int panel_bytes = sizeof(typename storage::panel);
  const int other_bytes =
      int{block::dynamic_storage_bytes<storage>()} + warpgroups * (problem.steps[0] + problem.steps[1]) * panel_bytes;
  const int stage_bytes = (2 * problem.distinct_inputs + warpgroups) * panel_bytes;
  problem.stages = larger((room - other_bytes) / stage_bytes, 2);
  problem.row_tiles = static_cast<int>(ceil_div<index_t>(problem.dy.rows(), 64));
  const grid size{ceil_div<index_t>(outputs, 128), warpgroups * warpgroup_size,
                  static_cast<std::size_t>(other_bytes + problem.stages * stage_bytes), false, problem.sums.parts};
  call.launch(problem.dy.has_tma() ? weight_gradient_kernel<true, T, Arithmetic, Activation>
                                   : weight_gradient_kernel<false, T, Arithmetic, Activation>,
              dependent(call, size), problem);
  add_up<T>(call, problem.sums);
}

}  // namespace heddle::detail
