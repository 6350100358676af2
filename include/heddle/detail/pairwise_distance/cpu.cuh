#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/pairwise_distance/derivative.cuh>
#include <heddle/detail/pairwise_distance/reduction.cuh>
#include <heddle/thread/distance.cuh>

namespace heddle::detail {

/// Calls visit(j, distance) for the pairs that count, along row i of set b.
template <class Pairs, class Filter, class Visit>
void for_each_distance(const Pairs& pairs, const Filter& filter, index_t b, index_t i, Visit visit) {
  const auto point = pairs.p[b].row(i);
  const auto others = pairs.q[b];
  const column_range columns = filter.narrowed({0, others.rows}, i, 1);
  for (index_t j = columns.first; j < columns.end; ++j) {
    if (!filter.keeps_on_host(b, i, j)) continue;
    visit(j, thread::distance<typename Pairs::real>(pairs.metric, point, others.row(j), point.size));
  }
}

template <index_t Dimensions, class Pairs, class D, class Epilogue, class Tile>
bool run_pairwise_distance(cpu_context& /*call*/, const Pairs& pairs, const matrix_set<D>& d, const Epilogue& epilogue,
                           Tile /*tile*/, product_tolerance /*tolerance*/) {
  for (index_t b = 0; b < d.batch.size; ++b) {
    const matrix<D> to = d[b];
    for (index_t i = 0; i < to.rows; ++i) {
      for_each_distance(pairs, pair_filter<absent, false, false, false>{}, b, i,
                        [&](index_t j, typename Pairs::real distance) {
                          to(i, j) = convert<D>(call_on_host(epilogue, b, i, j, distance));
                        });
    }
  }
  return true;
}

template <index_t Dimensions, class Pairs, class Problem, class Tile>
bool run_pairwise_reduce(cpu_context& /*call*/, const Pairs& pairs, const Problem& problem, Tile /*tile*/,
                         product_tolerance /*tolerance*/) {
  using term = typename term_of<decltype(problem.reducer)>::type;
  for (index_t column = 0; column < problem.output.y.columns; column += values_in_pass) {
    const Problem pass = problem.pass(column);
    for (index_t row = 0; row < pass.output.y.rows.size; ++row) {
      const index_t b = row / pairs.p.first.rows;
      const index_t i = row % pairs.p.first.rows;
      const auto reducer = reducer_of_set(pass.reducer, b);
      auto all = reducer.identity();
      index_t count = 0;
      for_each_distance(pairs, pass.filter, b, i, [&](index_t j, typename Pairs::real distance) {
        all = reducer.combine(all, reducer.lift(convert<term>(call_on_host(pass.term, b, i, j, distance)), j));
        ++count;
      });
      pass.output.template write_on_host<typename Pairs::real>(b, i, reducer.finish(all, count));
    }
  }
  return true;
}

template <index_t Dimensions, class Pairs, class D, class Index, class Filter, class Tile>
bool run_nearest_neighbors(cpu_context& /*call*/, const Pairs& pairs, const segment_arguments& /*sets*/,
                           const row_set<D>& distances, const row_set<Index>& indices, const Filter& filter,
                           ranking order, Tile /*tile*/) {
  using real = typename Pairs::real;
  const real sign = order == largest ? -1 : 1;
  std::array<std::pair<real, index_t>, max_neighbors + 1> list;
  for (index_t row = 0; row < distances.rows.size; ++row) {
    index_t count = 0;
    for_each_distance(pairs, filter, row / pairs.p.first.rows, row % pairs.p.first.rows, [&](index_t j, real distance) {
      if (std::isnan(distance)) return;
      index_t place = count;
      for (; place > 0 && sign * distance < sign * list[place - 1].first; --place) list[place] = list[place - 1];
      list[place] = {distance, j};
      count = smaller(count + 1, distances.columns);
    });
    for (index_t place = 0; place < distances.columns; ++place) {
      distances[row][place] = convert<D>(place < count ? list[place].first : sign * infinity<real>);
      indices[row][place] = static_cast<Index>(place < count ? list[place].second : -1);
    }
  }
  return true;
}

template <class Pairs, class D, class Out>
void run_gradient_of_p(cpu_context& call, const pair_gradients<Pairs, D>& problem, const matrix_set<Out>& dp) {
  using real = typename Pairs::real;
  const index_t dimensions = dp.first.columns;
  const auto sums = call.scratch<std::array<double, slope_run>>(ceil_div<index_t>(dimensions, slope_run));
  const auto read = [&](const auto& point, index_t k, real(&to)[slope_run]) {
    for (int e = 0; e < slope_run; ++e) to[e] = k + e < dimensions ? convert<real>(point[k + e]) : 0;
  };
  for (index_t row = 0; row < dp.batch.size * dp.first.rows && call.ok(); ++row) {
    const index_t b = row / dp.first.rows;
    const index_t i = row % dp.first.rows;
    const auto point = problem.pairs.p[b].row(i);
    const auto others = problem.pairs.q[b];
    const auto d = problem.d[b].row(i);
    const auto dd = problem.dd[b].row(i);
    std::fill_n(sums.get(), ceil_div<index_t>(dimensions, slope_run), std::array<double, slope_run>{});
    for (index_t j = 0; j < others.rows; ++j) {
      const auto pair = factors_of(problem.pairs, b, i, j, convert<real>(dd[j]), convert<real>(d[j]));
      for (index_t k = 0; k < dimensions; k += slope_run) {
        real p[slope_run];
        real q[slope_run];
        read(point, k, p);
        read(others.row(j), k, q);
        add_slopes(problem.pairs.metric, pair, p, q, sums[k / slope_run].data());
      }
    }
    const strided<Out> to = dp[b].row(i);
    for (index_t k = 0; k < dimensions; ++k) to[k] = convert<Out>(sums[k / slope_run][k % slope_run]);
  }
}

}  // namespace heddle::detail
