#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/pairwise_distance/engines.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::detail {

template <class State>
struct counted {
  State state;
  index_t count;
};

/// A reducer that counts its own terms, for rows from which a filter has taken some.
template <class Reducer>
struct counting_reducer {
  using state = counted<typename Reducer::state>;
  Reducer inner;

  [[nodiscard]] HEDDLE_DEVICE state identity() const { return {inner.identity(), 0}; }

  template <class Real>
  [[nodiscard]] HEDDLE_DEVICE state lift(Real term, index_t index) const {
    return {inner.lift(term, index), 1};
  }

  [[nodiscard]] HEDDLE_DEVICE state combine(state a, state b) const {
    return {inner.combine(a.state, b.state), a.count + b.count};
  }

  [[nodiscard]] HEDDLE_DEVICE auto finish(state all, index_t /*columns*/) const {
    return inner.finish(all.state, all.count);
  }
};

template <class Y, class Term, class Filter, class Reducer>
struct row_reduction {
  using state = typename Reducer::state;

  element_set<Y> y;
  Term term;
  Filter filter;
  Reducer reducer;
  index_t columns, spans;
  state* partials;  ///< [rows of all the sets, spans], if there are several spans

  HEDDLE_DEVICE void write(index_t row, const state& all) const { y[row] = convert<Y>(reducer.finish(all, columns)); }

  /// Step (row, lane): a warp combines a row's spans.
  HEDDLE_DEVICE void operator()(index_t at) const {
    state all = reducer.identity();
    for (index_t span = lane_id(); span < spans; span += warp_size) {
      all = reducer.combine(all, partials[at / warp_size * spans + span]);
    }
    all = warp::all_reduce(all, reducer);
    if (lane_id() == 0) write(at / warp_size, all);
  }
};

/// A block walks along a span of a strip, and each thread reduces its own distances of each row.
template <class Engine, class Reduction>
static __global__ void __launch_bounds__(distance_threads, min_blocks_per_sm(Engine::row_kernel_blocks))
    reduce_distances_kernel(index_t first_job, const __grid_constant__ Engine engine,
                            const __grid_constant__ Reduction reduction, strip_plan plan) {
  constexpr int run = widest_run<Engine>;
  using tile = typename Engine::template tile<run>;
  using state = typename Reduction::state;
  using term = decltype(reduction.reducer.finish(state{}, 0));
  auto& shared = block::dynamic_storage<typename Engine::storage>();
  const auto& reducer = reduction.reducer;
  const index_t rows = engine.pairs.p.first.rows;

  const strip_plan::place at = plan[first_job + blockIdx.x];
  const index_t i = at.strip * Engine::rows;
  const index_t first = at.span * plan.span_columns;
  const int own_rows = static_cast<int>(smaller<index_t>(rows - i - tile::row(0), tile::own_rows));
  const int columns = static_cast<int>(smaller(reduction.columns - first, plan.span_columns));
  Engine::start(shared);
  state states[tile::own_rows];
#pragma unroll
  for (state& each : states) each = reducer.identity();

  for (int j = 0; j < columns; j += Engine::columns) {
    typename tile::distances own;
    engine.template compute<run>(shared, at.b, i, first + j, own);
    const auto add_tile = [&](auto exists) {
#pragma unroll
      for (int r = 0; r < tile::own_rows; ++r) {
        if (r >= own_rows) break;
        state part = reducer.identity();
#pragma unroll
        for (int c = 0; c < tile::own_columns; ++c) {
          if (!exists(c)) continue;
          const index_t column = first + j + tile::column(c);
          if (!reduction.filter.keeps_on_device(at.b, i + tile::row(r), column)) continue;
          const auto value = call_on_device(reduction.term, at.b, i + tile::row(r), column, own[r][c]);
          part = reducer.combine(part, reducer.lift(convert<term>(value), column));
        }
        states[r] = reducer.combine(states[r], part);
      }
    };
    if (j + Engine::columns <= columns) {
      add_tile([](int /*c*/) { return true; });
    } else {
      add_tile([&](int c) { return tile::column(c) < columns - j; });
    }
  }

#pragma unroll
  for (int r = 0; r < tile::own_rows; ++r) {
    const state all = warp::all_reduce(states[r], reducer);
    const index_t row = at.b * rows + i + tile::row(r);
    if (lane_id() != 0 || r >= own_rows) continue;
    if (plan.spans == 1) {
      reduction.write(row, all);
    } else {
      reduction.partials[row * plan.spans + at.span] = all;
    }
  }
}

template <class Engine, class Y, class Term, class Filter, class Reducer>
static void reduce_distances(gpu_context& call, const Engine& engine, const element_set<Y>& y, const Term& term,
                             const Filter& filter, const Reducer& reducer) {
  using reduction = row_reduction<Y, Term, Filter, Reducer>;
  const strip_plan plan(call, engine);
  const auto partials = call.scratch<typename Reducer::state>(plan.spans > 1 ? y.offset.size * plan.spans : 0);
  const reduction all{y, term, filter, reducer, engine.pairs.q.first.rows, plan.spans, partials.get()};
  call.launch_jobs(reduce_distances_kernel<Engine, reduction>,
                   {plan.jobs, distance_threads, sizeof(typename Engine::storage)}, engine, all, plan);
  if (plan.spans > 1) for_each_index(call, y.offset.size * warp_size, all);
}

template <index_t Dimensions, class Pairs, class Y, class Term, class Filter, class Reducer, class Tile>
static void run_pairwise_reduce(gpu_context& call, const Pairs& pairs, const element_set<Y>& y, const Term& term,
                                const Filter& filter, const Reducer& reducer, Tile choice) {
  // A sum does not need the number of its terms.
  constexpr bool counts = !Filter::keeps_all && !std::is_same_v<Reducer, sum_reducer<typename Reducer::state>>;
  const std::conditional_t<counts, counting_reducer<Reducer>, Reducer> whole{reducer};
  with_row_engine<Dimensions>(call, pairs, choice, /*takes_root=*/false,
                              [&](const auto& engine) { reduce_distances(call, engine, y, term, filter, whole); });
}

}  // namespace heddle::detail
