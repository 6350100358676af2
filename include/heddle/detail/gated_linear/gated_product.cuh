#pragma once

#include <heddle/block/main_loop.cuh>
#include <heddle/detail/gated_linear/epilogues.cuh>
#include <heddle/detail/gated_linear/finish_rows.cuh>
#include <heddle/detail/gated_linear/panel_place.cuh>
#include <heddle/detail/gated_linear/tile_norm.cuh>

namespace heddle::detail {

/// The loop for operands of that type, and a tile of that many rows and outputs: the smallest that holds them, or the
/// largest. A tile's columns are 64 of the value, 64 of the gate, and so on.
template <class Operand, class Arithmetic, class Tile>
using gated_loop = block::main_loop<Operand, (Tile::first <= 64 ? 64 : 128),
                                    (Tile::second <= 64 ? 128 : block::max_product_columns<Arithmetic>), Arithmetic>;

using default_gated_tile = tile<128, 128>;

/// A layer's weights in that order, or the value's alone if the epilogue is not gated.
template <class Epilogue = void, class T>
block::tile_source<T> weights_of(const gated_layer<T>& layer) {
  if (!is_gated<Epilogue>) return layer.value.weight;
  return {layer.value.weight, layer.gate.weight, block::interleave::rows};
}

/// The biases of a tile's columns, on their way to shared memory. Their loads overlap the product.
template <class T, int Columns, bool IsGated = true>
class tile_biases {
  using real = accumulator_t<T>;
  static constexpr int own = Columns / warpgroup_size;
  static constexpr int span = IsGated ? 64 : 128;  ///< the outputs of a pair of panels

 public:
  /// Each warpgroup has two, since a warp may be a tile ahead of another.
  using storage = real[2][2][Columns];

  /// A thread takes the same column of each pair of panels. In the upper warps, that is the gate's if there is one.
  HEDDLE_DEVICE explicit tile_biases(const gated_layer<T>& layer)
      : bias_((!IsGated || warp::permute(thread_id() / 64 % 2, 0) == 0 ? layer.value : layer.gate).bias) {}

  HEDDLE_DEVICE void fetch(index_t first_output, index_t outputs) {
    const int left = count_before(outputs, first_output, Columns) - thread_id() % span;
    const index_t first = (first_output + thread_id() % span) * bias_.stride;
#pragma unroll
    for (int i = 0; i < own; ++i) {
      if (span * i < left) raw_[i] = bias_.source.fetch(first + span * i * bias_.stride);
    }
  }

  /// Has a barrier for the warpgroup.
  HEDDLE_DEVICE const real* share(storage& shared) {
    const int warpgroup = thread_id() / warpgroup_size;
    turn_ ^= 1;
    real* const to = shared[warpgroup][turn_];
#pragma unroll
    for (int i = 0; i < own; ++i) to[128 * i + thread_id() % 128] = bias_.source.decode(raw_[i], 0);
    sync_warpgroup(warpgroup);
    return to;
  }

 private:
  parameter_vector<T> bias_;
  typename parameter_source<T>::bits raw_[own] = {};
  int turn_ = 0;
};

/// A layer's products and an epilogue. If the plan scans, A is x and is normalised here. If it splits the depth, the
/// sums go to `partials`, and finish_rows follows.
template <class Loop, class T, class Epilogue, bool MayNormalize>
static __global__ void __launch_bounds__(Loop::threads, 1)
    gated_product_kernel(const __grid_constant__ typename Loop::plan plan, const __grid_constant__ gated_layer<T> layer,
                         const __grid_constant__ Epilogue epilogue, split_products<T> partials, int table_steps) {
  using real = accumulator_t<T>;
  constexpr int columns = Loop::sums::columns;
  constexpr int per_output = is_gated<Epilogue> ? 2 : 1;
  wait_for_previous_kernel();
  launch_dependents();
  auto* const bias_storage = static_cast<typename tile_biases<T, columns>::storage*>(Loop::extra_storage());
  tile_norm<T> norm(bias_storage + 1, MayNormalize ? table_steps : 0, layer.input);
  tile_biases<T, columns, is_gated<Epilogue>> biases(layer);
  pending_mask<T> raw_mask;

  Loop::run(plan, [&](typename Loop::tile& tile) {
    const index_t first_output = tile.first_column() / per_output;
    biases.fetch(first_output, layer.outputs());
    if (is_gated<Epilogue> && tile.has_new_rows())
      raw_mask = {layer.mask, panel_place<>(tile.staging(), tile.first_row()).rows, layer.rows()};
    if constexpr (has_prefetch<Epilogue>) epilogue.prefetch(tile.first_row(), first_output, columns / per_output);
    if constexpr (MayNormalize) norm.measure(tile, layer.input);

    const auto normalize = [&](typename Loop::a_tile& a, int step) {
      if constexpr (MayNormalize) {
        if (plan.scans) norm.apply(a, step, layer.input);
      }
      return MayNormalize && plan.scans;
    };
    const real* bias = nullptr;
    panel_mask<real> mask;
    auto sums = tile.multiply(normalize, [&] {
      if constexpr (is_gated<Epilogue>) mask = raw_mask.get(layer.mask);
      bias = biases.share(*bias_storage);
    });

    if (allows_split_k<Epilogue> && partials.splits > 1) {
      tile.store(sums, partials.of_split(tile.split()));
      return;
    }
    const panel_place<> place(tile.staging(), tile.first_row());
    const auto finish = epilogue.at(place);
    const auto add_bias = [](real& sum, real of_column) { sum += of_column; };
    if constexpr (is_gated<Epilogue>) {
#pragma unroll
      for (int first = 0; first < columns; first += 128) {
        if (first > 0 && first_output + first / 2 >= layer.outputs()) break;
        auto both = sums.template part<128>(first);
        both.zip(add_bias, bias + first);
        auto value = both.template part<64>(0);
        auto gate = both.template part<64>(64);
        finish(first_output + first / 2, value, gate, mask);
      }
    } else {
      // Taking the parts from the front lets this loop stay rolled.
#pragma unroll 1
      for (int first = 0; first < count_before(layer.outputs(), first_output, columns); first += 64) {
        auto part = sums.template part<64>(0);
        part.zip(add_bias, bias + first);
        finish(first_output + first, part);
        sums.set(0, sums.template part<columns - 64>(64));
      }
    }
  });
}

/// The most steps of a norm's gammas and betas that are kept in shared memory. Later ones are much slower to apply.
inline constexpr int most_table_steps = 32;

/// The loop's options for rows of that many steps, and how many of those get a table.
template <class Loop, class T>
struct gated_options : block::loop_options {
  gated_options(const device_state& device, bool normalizes, int steps, bool takes_splits) {
    constexpr int bias_bytes = sizeof(typename tile_biases<T, Loop::sums::columns>::storage);
    const int room = (Loop::most_extra_bytes(device) - bias_bytes) / tile_norm<T>::step_bytes;
    table_steps = normalizes ? smaller(steps, smaller(room, most_table_steps)) : 0;
    scans = normalizes;
    may_split = takes_splits;
    extra_bytes = bias_bytes + table_steps * tile_norm<T>::step_bytes;
  }

  int table_steps;
};

/// Plans and enqueues that. The forward pass does not split the depth if there is no scratch for it.
template <class Loop, bool MayNormalize, class Operand, class T, class Epilogue>
static void launch_gated_product(gpu_context& call, const block::tile_source<Operand>& x,
                                 const block::tile_source<Operand>& weights, bool normalizes,
                                 const gated_layer<T>& layer, const Epilogue& epilogue) {
  gated_options<Loop, T> options(call.device(), normalizes, x.steps(), allows_split_k<Epilogue>);
  typename Loop::plan plan(call.device(), normalizes ? x.untransposed() : x, weights, options);
  const int wanted = plan.schedule.splits;
  const index_t size = wanted > 1 ? wanted * x.rows() * weights.rows() : 0;
  const auto scratch =
      is_backward<Epilogue> ? call.scratch<accumulator_t<T>>(size) : call.optional_scratch<accumulator_t<T>>(size);
  options.may_split = false;
  if (wanted > 1 && !scratch) plan = {call.device(), x, weights, options};
  const split_products<T> partials{scratch.get(), plan.schedule.splits, x.rows(), weights.rows()};
  call.launch(gated_product_kernel<Loop, T, Epilogue, MayNormalize>, dependent(call, plan.grid()), plan, layer,
              epilogue, partials, options.table_steps);
  if constexpr (allows_split_k<Epilogue>) {
    if (partials.splits > 1) finish_rows(call, partials, layer, epilogue);
  }
}

}  // namespace heddle::detail
