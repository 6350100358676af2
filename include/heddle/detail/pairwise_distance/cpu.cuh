#pragma once

#include <array>
#include <utility>

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>

namespace heddle::detail {

/// Calls visit(j, distance) along row i of set b. Long sums with a promised accuracy are taken in double.
template <class Pairs, class Visit>
void for_each_distance(const Pairs& pairs, index_t b, index_t i, Visit visit) {
  using metric = typename Pairs::metric_type;
  using real = typename Pairs::real;
  using sum_type = std::conditional_t<sums_squares<metric> || std::is_same_v<metric, inner_product>, double, real>;
  const auto these = pairs.p[b];
  const auto those = pairs.q[b];
  for (index_t j = 0; j < those.rows; ++j) {
    if constexpr (is_3d_metric<metric>) {
      const auto gap = [&](int k) {
        return k < these.columns ? convert<real>(these(i, k)) - convert<real>(those(j, k)) : real{0};
      };
      visit(j, pairs.metric.length(gap(0), gap(1), gap(2)));
    } else {
      sum_type sum = 0;
      for (index_t k = 0; k < these.columns; ++k) {
        sum = pairs.metric.add(sum, convert<sum_type>(these(i, k)), convert<sum_type>(those(j, k)));
      }
      visit(j, static_cast<real>(pairs.metric.finish(static_cast<real>(sum))));
    }
  }
}

template <class Function, class Real>
auto call_on_host(const Function& each, [[maybe_unused]] index_t b, [[maybe_unused]] index_t i,
                  [[maybe_unused]] index_t j, Real distance) {
  if constexpr (is_absent<decltype(each.function)>) {
    return distance;
  } else if constexpr (Function::batched) {
    return each.function(b, i, j, distance);
  } else {
    return each.function(i, j, distance);
  }
}

template <index_t Dimensions, class Pairs, class D, class Epilogue, class Tile>
void run_pairwise_distance(cpu_context& /*call*/, const Pairs& pairs, const matrix_set<D>& d, const Epilogue& epilogue,
                           Tile /*tile*/) {
  for (index_t b = 0; b < d.batch.size; ++b) {
    const matrix<D> to = d[b];
    for (index_t i = 0; i < to.rows; ++i) {
      for_each_distance(pairs, b, i, [&](index_t j, typename Pairs::real distance) {
        to(i, j) = convert<D>(call_on_host(epilogue, b, i, j, distance));
      });
    }
  }
}

template <index_t Dimensions, class Pairs, class Y, class Term, class Reducer, class Tile>
void run_pairwise_reduce(cpu_context& /*call*/, const Pairs& pairs, const element_set<Y>& y, const Term& term,
                         const Reducer& reducer, Tile /*tile*/) {
  for (index_t row = 0; row < y.offset.size; ++row) {
    const index_t b = row / pairs.p.first.rows;
    const index_t i = row % pairs.p.first.rows;
    auto all = reducer.identity();
    for_each_distance(pairs, b, i, [&](index_t j, typename Pairs::real distance) {
      using value = decltype(reducer.finish(all, 0));
      all = reducer.combine(all, reducer.lift(convert<value>(call_on_host(term, b, i, j, distance)), j));
    });
    y[row] = convert<Y>(reducer.finish(all, pairs.q.first.rows));
  }
}

template <index_t Dimensions, class Pairs, class D, class Index, class Tile>
void run_nearest_neighbors(cpu_context& /*call*/, const Pairs& pairs, const row_set<D>& distances,
                           const row_set<Index>& indices, Tile /*tile*/) {
  using real = typename Pairs::real;
  for (index_t row = 0; row < distances.rows.size; ++row) {
    std::array<std::pair<real, index_t>, warp_size + 1> list;
    index_t count = 0;
    for_each_distance(pairs, row / pairs.p.first.rows, row % pairs.p.first.rows, [&](index_t j, real distance) {
      if (std::isnan(distance)) return;
      index_t place = count;
      for (; place > 0 && distance < list[place - 1].first; --place) list[place] = list[place - 1];
      list[place] = {distance, j};
      count = smaller(count + 1, distances.columns);
    });
    for (index_t place = 0; place < distances.columns; ++place) {
      distances[row][place] = convert<D>(place < count ? list[place].first : infinity<real>);
      indices[row][place] = static_cast<Index>(place < count ? list[place].second : -1);
    }
  }
}

}  // namespace heddle::detail
