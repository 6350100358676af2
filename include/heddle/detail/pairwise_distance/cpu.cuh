#pragma once

#include <array>
#include <utility>

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/thread/distance.cuh>

namespace heddle::detail {

/// Calls visit(j, distance) along row i of set b.
template <class Pairs, class Visit>
void for_each_distance(const Pairs& pairs, index_t b, index_t i, Visit visit) {
  const auto point = pairs.p[b].row(i);
  const auto others = pairs.q[b];
  for (index_t j = 0; j < others.rows; ++j) {
    visit(j, thread::distance<typename Pairs::real>(pairs.metric, point, others.row(j), point.size));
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
