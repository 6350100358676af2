#pragma once

#include <heddle/detail/pairwise_distance/repair.cuh>
#include <heddle/detail/pairwise_distance/row_reduction.cuh>

// pairwise_reduce in the epilogue of the tensor cores' product. A row has a span for each of its runs of tiles, and
// more for the pairs that are repaired.

namespace heddle::detail {

template <class Real, class Metric, class Reduction>
struct reduce_epilogue {
  using real = Real;
  using state = block::row_values<typename Reduction::state>;

  Metric metric;
  pair_marks marks;
  Reduction reduction;

  static HEDDLE_DEVICE bool is_needed() { return true; }

  template <class Sums>
  HEDDLE_DEVICE void operator()(const product_tile<Real>& tile, Sums& sums, state& states) const {
    constexpr int at_once = 16;
    constexpr bool has_whole_variant = sizeof(Real) == 4;  // in double, two would overflow the instruction cache
    const index_t b = tile.place.entry();
    const index_t i = tile.place.first_row();
    const index_t j = tile.place.first_column();
    const int rows = count_before(reduction.rows, i, Sums::rows);
    const int columns = count_before(reduction.columns, j, Sums::columns);
    const auto reducer = reduction.reducer_of(b);
    if (tile.place.has_new_rows()) states = state([&](int /*row*/) { return reduction.identity(); });

    auto& own = fragments::own(sums);
    const auto column_of = [&](int entry) { return j + fragments::column_of(0) + (entry / 4 * 8 + entry % 2); };
    // Calls visit(r, entry) for each run of a row that exists, where entry(n) is the place of its n-th sum.
    const auto for_each_run = [&](auto is_whole, const auto& visit) {
#pragma unroll
      for (int first = 0; first < Sums::columns / 2; first += 2 * at_once) {
        if (!is_whole && 2 * first >= columns) break;
#pragma unroll
        for (int r = 0; r < 2; ++r) {
          if (!is_whole && fragments::row(r) >= rows) break;
          visit(r, [&](int n) { return first + n / 2 * 4 + 2 * r + n % 2; });
        }
      }
    };
    const auto add = [&](auto is_whole) {
      for_each_run(is_whole, [&](int r, const auto& entry) {
        const index_t row = i + fragments::row(r);
        const auto exists = [&](int n) {
          return is_whole || (fragments::column_of(entry(n)) < columns && !std::isnan(own[entry(n)]));
        };
        const auto column = [&](int n) { return column_of(entry(n)); };
        const auto distance = [&](int n) { return finish_expansion(metric, own[entry(n)]); };
        if constexpr (Reduction::takes_scores) {
#pragma unroll
          for (int n = 0; n < at_once; ++n) {
            const bool counts = exists(n) && reduction.keeps(b, row, column(n));
            own[entry(n)] = counts ? reduction.term_of_pair(b, row, column(n), distance(n)) : -infinity<Real>;
          }
        } else {
          reduction.template add<at_once>(reducer, fragments::own(states)[r], b, row, exists, column, distance);
        }
      });
    };
    if (expand(tile, sums, marks) || rows < Sums::rows || columns < Sums::columns || !has_whole_variant) {
      add(cuda::std::false_type{});
    } else {
      add(cuda::std::true_type{});
    }
    // Pushing has branches, across which the terms' loads would not overlap, so it comes after them all.
    if constexpr (Reduction::takes_scores) {
      for_each_run(cuda::std::false_type{}, [&](int r, const auto& entry) {
        Real scores[at_once];
#pragma unroll
        for (int n = 0; n < at_once; ++n) scores[n] = own[entry(n)];
        push_lazily(fragments::own(states)[r], scores);
      });
    }

    if (!tile.place.ends_run()) return;
    states.map([&](int /*row*/, const auto& part) { return warp::all_reduce<4>(part, reduction); })
        .for_each([&](int row, const auto& all) {
          if (row < rows) reduction.finish_span(b, i + row, tile.place.run(), all);
        });
  }
};

/// Returns false if its scratch is refused. The dimensions must be one chunk.
template <class Pairs, class Problem>
static bool try_reduce_product(gpu_context& call, const Pairs& pairs, const pair_costs& costs, const Problem& problem) {
  using real = typename Pairs::real;
  using reduction = row_reduction<Problem>;
  spare_memory memory(call, costs.may_grow_graphs());
  const planned_expansion<Pairs> work(memory, pairs, costs, costs.n);
  if (!memory.is_whole()) return false;
  const auto plan_from = [&](index_t first) {
    return std::pair(work.operands.plan(call.device(), first, work.rows, product_options<real>),
                     plan_repair(call.device(), pairs.band(first, work.rows)));
  };
  const auto spans_of = [](const auto& plans) { return plans.first.schedule.runs() + plans.second.spans; };
  const index_t last = (costs.n - 1) / work.rows * work.rows;
  const auto whole = plan_from(0);
  const index_t most = larger(work.rows * spans_of(whole), last > 0 ? (costs.n - last) * spans_of(plan_from(last)) : 0);
  auto* const partials = memory.take<typename reduction::state>(costs.sets * most);
  if (!memory.is_whole()) return false;

  write_operands(call, work);
  for (index_t first = 0; first < costs.n; first += work.rows) {
    const Pairs band = pairs.band(first, work.rows);
    const auto plans = first == 0 ? whole : plan_from(first);
    for (index_t column = 0; column < problem.output.y.columns; column += values_in_pass) {
      reduction all{problem.pass(column), first, band.p.first.rows, costs.m, spans_of(plans), partials};
      multiply_pairs(call, work.operands, plans.first, first,
                     reduce_epilogue<real, typename Pairs::metric_type, reduction>{pairs.metric, work.marks, all});
      all.first_span = plans.first.schedule.runs();
      repair</*IsConsistent=*/false>(call, band, work.marks, plans.second, all);
      combine_spans(call, costs.sets, all);
    }
  }
  return true;
}

}  // namespace heddle::detail
