#pragma once

#include <heddle/core/options.cuh>
#include <heddle/detail/pairwise_distance/tensor_core_engine.cuh>

namespace heddle::detail {

// The tuning table. Tensor cores need enough dimensions to repay their passes, and more than a few points unless the
// dimensions are many.
inline constexpr index_t min_tensor_core_dimensions = 32;
inline constexpr index_t few_points = 32;
inline constexpr index_t many_dimensions = 128;

/// The most adjacent columns that a thread can hold.
template <class Engine>
inline constexpr int widest_run = Engine::columns % 128 == 0 ? 4 : 1;

/// Calls run(engine) and returns true, if the tensor-core engine suits. Dimensions is the points' if the view's type
/// fixes it, else -1. `takes_root` says whether the caller will take the root of what the metric gives.
template <index_t Dimensions, class Pairs, class Run>
static bool try_tensor_core_engine([[maybe_unused]] gpu_context& call, [[maybe_unused]] const Pairs& pairs,
                                   [[maybe_unused]] bool takes_root, [[maybe_unused]] Run run) {
  using metric = typename Pairs::metric_type;
  if constexpr (std::is_same_v<typename Pairs::real, float> && is_bilinear<metric> &&
                (Dimensions < 0 || Dimensions >= min_tensor_core_dimensions)) {
    using engine = tensor_core_engine<Pairs>;
    constexpr int max_other_bytes = 34 * 1024;  // what a kernel keeps beside its engine
    const index_t dimensions = pairs.p.first.columns;
    const index_t points = smaller(pairs.p.first.rows, pairs.q.first.rows);
    if (points == 0 || dimensions < min_tensor_core_dimensions ||
        (points <= few_points && dimensions <= many_dimensions) ||
        call.device().shared_bytes_per_block < int{sizeof(typename engine::storage)} + max_other_bytes) {
      return false;
    }
    const float cancellation_threshold =
        engine::cancellation_threshold_for(dimensions, takes_root || std::is_same_v<metric, euclidean>);
    with_split_points(call, pairs.p, pairs.q, engine::expands, [&](const split_points& p, const split_points& q) {
      run(engine{pairs, p, q, cancellation_threshold});
    });
    return true;
  } else {
    return false;
  }
}

template <class Pairs, int Rows, int Columns>
direct_engine<Pairs, Rows, Columns> direct_engine_for(const Pairs& pairs, tile<Rows, Columns> /*tile*/) {
  return {pairs};
}

/// Calls run(engine) for a kernel that reduces or selects along the rows.
template <index_t Dimensions, class Pairs, class Tile, class Run>
static void with_row_engine(gpu_context& call, const Pairs& pairs, Tile choice, bool takes_root, Run run) {
  if constexpr (is_absent<Tile>) {
    if (try_tensor_core_engine<Dimensions>(call, pairs, takes_root, run)) return;
  }
  run(direct_engine_for(
      pairs, value_or(choice, std::conditional_t<sizeof(typename Pairs::real) == 4, tile<64, 256>, tile<32, 128>>{})));
}

/// How the rows are dealt out to blocks: in strips of a tile's height, each cut into spans if strips alone are too few.
struct strip_plan {
  index_t strips, spans, span_columns, jobs;

  template <class Engine>
  strip_plan(const gpu_context& call, const Engine& engine)
      : strips(ceil_div<index_t>(engine.pairs.p.first.rows, Engine::rows)) {
    constexpr index_t max_span_columns = index_t{1} << 30;
    constexpr index_t min_span_columns = 2048;
    const index_t all_strips = engine.pairs.p.batch.size * strips;
    const index_t columns = engine.pairs.q.first.rows;
    const index_t wanted = ceil_div<index_t>(4 * Engine::row_kernel_blocks * call.device().multiprocessors, all_strips);
    span_columns = round_up<index_t>(smaller(larger(ceil_div(columns, wanted), min_span_columns), max_span_columns),
                                     Engine::columns);
    spans = larger<index_t>(ceil_div(columns, span_columns), 1);
    jobs = all_strips * spans;
  }

  struct place {
    index_t b, strip, span;
  };
  [[nodiscard]] HEDDLE_DEVICE place operator[](index_t job) const {
    return {job / strips / spans, job % strips, job / strips % spans};
  }
};

/// The caller's function is called from device code, so that one which only runs on the host fails to compile.
template <class Function, class Real>
HEDDLE_DEVICE auto call_on_device(const Function& each, [[maybe_unused]] index_t b, [[maybe_unused]] index_t i,
                                  [[maybe_unused]] index_t j, Real distance) {
  if constexpr (is_absent<decltype(each.function)>) {
    return distance;
  } else if constexpr (Function::batched) {
    return each.function(b, i, j, distance);
  } else {
    return each.function(i, j, distance);
  }
}

}  // namespace heddle::detail
