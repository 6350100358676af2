#pragma once

#include <heddle/detail/pairwise_distance/refine.cuh>

// The launcher of screen and refine. Of a band's five kernels, the last three mostly find nothing to do.

namespace heddle::detail {

template <class Real>
heavy_spans<Real> take_heavy_spans(spare_memory& memory, int multiprocessors, index_t spans, index_t count) {
  using heavy = heavy_spans<Real>;
  const index_t parts = index_t{16} * multiprocessors;
  // If more are heavy, they fill the GPU as they are.
  const index_t capacity = smaller(spans / 32 + 64, parts / heavy::min_parts);
  return {memory.take<typename heavy::slot>(capacity), memory.take<warp::candidate<Real>>(parts * count),
          static_cast<unsigned>(capacity), static_cast<unsigned>(parts)};
}

/// Returns false if its scratch is refused.
template <class Pairs, class Filter, class Lists>
static bool try_screen_and_refine(gpu_context& call, const Pairs& pairs, const pair_costs& costs, const Filter& filter,
                                  const Lists& lists) {
  const int group_size = costs.best_group(lists.count());
  const index_t groups_in_tile = screen_columns / group_size;
  const index_t groups = ceil_div<index_t>(costs.m, screen_columns) * groups_in_tile;
  const index_t rows = costs.band_rows(groups * index_t{sizeof(least_scores)}, pair_loop<float>::rows);
  const index_t wanted = costs.wanted_screen_spans(rows);
  const auto plan_for = [&](index_t height) {
    return strip_plan(costs.sets, height, groups, 1, groups_in_tile, wanted * costs.sets * height,
                      min_screen_span(lists.count()) / group_size);
  };
  const strip_plan whole = plan_for(rows);

  spare_memory memory(call, costs.may_grow_graphs());
  const pair_operands<float> operands(memory, costs, groups * group_size, 1, /*splits=*/false);
  auto* const centres = take_centres<Pairs>(memory, operands);
  screen_state state{memory.take<std::uint64_t>(costs.sets * rows * groups),
                     memory.take<std::uint64_t>(costs.sets * groups),
                     memory.take<open_span>(whole.jobs),
                     memory.take<screen_state::counters>(1),
                     rows,
                     groups,
                     whole.spans,
                     divisor(whole.span_columns)};
  const auto heavy = take_heavy_spans<typename Pairs::real>(memory, costs.multiprocessors, whole.jobs, lists.count());
  auto* const partials = memory.take<typename Lists::partial>(lists.partials_for(rows, whole.spans));
  if (!memory.is_whole()) return false;

  const screen_bound<typename Pairs::metric_type> bound{
      {static_cast<unsigned>(groups), group_size},
      static_cast<float>(lists.sign),
      static_cast<float>(expansion<float>::rounded_error(operands.depth)),
      pairs.metric};
  const strip_plan parts(1, 1, heavy.parts_in_all, 1, 1, heavy.parts_in_all, 1);
  write_operands(call, pairs.p, pairs.q, operands, centres, /*has_exact_centres=*/false, bound);
  for (index_t first = 0; first < costs.n; first += rows) {
    state.rows = smaller(rows, costs.n - first);
    const auto product = operands.plan(call.device(), first, rows, product_options<float>);
    const strip_plan plan = plan_for(state.rows);
    Lists output = lists.band(first, state.rows, plan, partials);
    output.span_columns = 0;

    const pair_evaluator<Pairs> evaluate(pairs.band(first, rows));
    const index_t for_work = index_t{costs.multiprocessors} * 1024 / plan.jobs;
    const int lanes =
        lanes_for(larger<index_t>(larger(smaller(whole.span_columns, groups) / 8, for_work), lists.count()));
    const double pass = costs.screen_pass() * static_cast<double>(state.rows) / static_cast<double>(costs.n);
    const double group_in_series = static_cast<double>(group_size) / evaluate.groups();
    screened_source<Pairs, Filter> source{evaluate,
                                          filter,
                                          bound,
                                          operands.sides[0].summaries,
                                          state,
                                          heavy,
                                          first,
                                          lists.count(),
                                          static_cast<int>(smaller(larger(pass / group_in_series, 2.), 1e6)) + 1,
                                          static_cast<unsigned long long>(pass / costs.single_pairs(group_size))};
    const bool has_small_groups = group_size == small_group;
    multiply_pairs(call, operands, product, first, screen_epilogue{state, has_small_groups, /*marks=*/false});
    select_neighbors(call, source, output, plan, lanes);
    source.phase = refine_phase::parts;
    select_neighbors(call, source, lists.band(0, 1, parts, heavy.lists), parts, warp_size);
    source.phase = refine_phase::rest;
    multiply_pairs(call, operands, product, first, screen_epilogue{state, has_small_groups, /*marks=*/true});
    select_neighbors(call, source, output, plan, lanes, /*max_blocks=*/index_t{24} * costs.multiprocessors);
    merge_spans(call, output);
  }
  return true;
}

}  // namespace heddle::detail
