#include <algorithm>
#include <iterator>
#include <numeric>

#include "pairwise_distance/problem.cuh"

// The options `where`, `exclude_self` and `largest`.

namespace test {
namespace {

/// {batch, n, m, k}: fewer candidates than places; several tiles; several spans; tensor cores.
const std::vector<shape> chosen_sizes{{2, 3, 3, 2}, {2, 70, 700, 3}, {1, 5, 9000, 3}, {2, 140, 300, 40}};
constexpr index_t places = 5;

/// Distances of [batch, n, m] times `sign`, with NaN for the pairs that do not count.
tensor chosen(const tensor& all, const pair_test& keeps, double sign = 1) {
  const index_t n = all.extents[1];
  const index_t m = all.extents[2];
  return tabulate(all.extents,
                  [&](index_t at) { return keeps(at / m / n, at / m % n, at % m) ? sign * all[at] : not_a_number; });
}

/// The first points of both sets are the same, so that each is its own nearest.
template <class T>
distance_problem<T> with_shared_points(trial& t, const shape& sizes, double scale = 1) {
  const tensor right = t.uniform({sizes[0], sizes[2], sizes[3]}, -scale, scale);
  const index_t own = sizes[1] * sizes[3];
  const auto copy = [&](index_t at) { return right[at / own * sizes[2] * sizes[3] + at % own]; };
  return {t, tabulate({sizes[0], sizes[1], sizes[3]}, copy), right};
}

template <class T, class Executor, class... Options>
void check_neighbors(const Executor& on, const distance_problem<T>& points, const tensor& ranked, double sign,
                     const tolerance& allowed, const Options&... options) {
  trial& t = points.t;
  const shape extents = with_last(ranked.extents, places);
  const auto near = t.output<T, 3>("distances", extents);
  const auto which = t.output<int, 3>("indices", extents);
  heddle::nearest_neighbors(on, points.p, points.q, near, which, options...);
  const tensor least = reference::nearest(ranked, places).distances;
  CHECK(t.matches(near, tabulate(extents, [&](index_t at) { return sign * least[at]; }), allowed));
  const tensor found = t.result(which);
  const tensor implied = tabulate(extents, [&](index_t at) {
    return found[at] < 0 ? infinity : ranked[at / places * ranked.extents[2] + static_cast<index_t>(found[at])];
  });
  CHECK(compare(implied, least, allowed));
}

}  // namespace

HEDDLE_TEST("nearest_neighbors leaves out the pairs that do not count", "[nearest_neighbors]") {
  for (const shape& sizes : chosen_sizes) {
    trial t(on, storage::mixed);
    const auto points = with_shared_points<float>(t, sizes);
    const tensor all = points.expected(reference::euclidean);
    const in_pattern pattern{sizes[1], sizes[2]};
    const auto both = [&](index_t b, index_t i, index_t j) { return i != j && pattern(b, i, j); };
    check_neighbors(on, points, chosen(all, not_self), 1, promised_relative, heddle::exclude_self);
    check_neighbors(on, points, chosen(all, both), 1, promised_relative, heddle::where{pattern}, heddle::exclude_self);
    check_neighbors(on, points, chosen(all, both, -1), -1, promised_relative, heddle::largest, heddle::where{pattern},
                    heddle::exclude_self);
  }
}

HEDDLE_TEST("nearest_neighbors finds the greatest values, among points of any size", "[nearest_neighbors]") {
  for (const shape& sizes : chosen_sizes) {
    for (const double scale : {1.0, 1e-25, 1e25}) {
      trial t(on);
      const auto points = with_shared_points<float>(t, sizes, scale);
      check_neighbors(on, points, chosen(points.expected(reference::euclidean), any_pair, -1), -1, promised_relative,
                      heddle::largest);
    }
    trial t(on);
    const auto points = with_shared_points<float>(t, sizes);
    const tensor softened = points.expected(reference::metric::euclidean, 100);
    check_neighbors(on, points, chosen(softened, any_pair, -1), -1, promised_relative, heddle::largest,
                    heddle::euclidean{100});
    check_neighbors(on, points, chosen(points.expected(reference::inner_product), any_pair, -1), -1,
                    {1e-5 * static_cast<double>(sizes[3])}, heddle::largest, heddle::inner_product{});
  }
}

HEDDLE_TEST("among the greatest values, ties go to the lower index and a NaN is left out", "[nearest_neighbors]") {
  trial t(on);
  const auto p = t.input<float, 2>("p", tensor({1, 1}, 0));
  const auto q = t.input<float, 2>("q", tensor({5, 1}, {1, -2, not_a_number, 2, infinity}));
  const auto near = t.output<float, 2>("distances", {1, 5});
  const auto which = t.output<int, 2>("indices", {1, 5});
  heddle::nearest_neighbors(on, p, q, near, which, heddle::largest);
  CHECK(t.matches(near, tensor({1, 5}, {infinity, 2, 2, 1, -infinity}), promised_relative));
  CHECK(t.matches(which, tensor({1, 5}, {4, 1, 3, 0, -1}), exactly));
}

HEDDLE_TEST("pairwise_reduce leaves out the pairs that do not count", "[pairwise_reduce]") {
  for (const shape& sizes : chosen_sizes) {
    trial t(on, storage::mixed);
    const auto points = with_shared_points<float>(t, sizes);
    const in_pattern pattern{sizes[1], sizes[2]};
    const auto check = [&](const pair_test& keeps, const auto& fold, const auto&... options) {
      const auto y = t.output<float, 2>("y", {sizes[0], sizes[1]});
      heddle::pairwise_reduce(on, points.p, points.q, distance_itself{}, y, options...);
      const tensor all = chosen(points.expected(reference::euclidean), keeps);
      const tensor expected = tabulate({sizes[0], sizes[1]}, [&](index_t row) {
        const auto first = all.values.begin() + row * sizes[2];
        std::vector<double> terms;
        std::copy_if(first, first + sizes[2], std::back_inserter(terms), [](double x) { return !std::isnan(x); });
        return terms.empty() ? 0 : fold(terms);
      });
      CHECK(t.matches(y, expected, promised_relative));
    };
    const auto sum = [](const auto& terms) { return std::accumulate(terms.begin(), terms.end(), 0.0); };
    const auto mean = [&](const auto& terms) { return sum(terms) / static_cast<double>(terms.size()); };
    const auto least = [](const auto& terms) { return *std::min_element(terms.begin(), terms.end()); };
    check(pattern, sum, heddle::where{pattern});
    check(pattern, mean, heddle::where{pattern}, heddle::reduce{heddle::mean{}});
    check(not_self, least, heddle::exclude_self, heddle::reduce{heddle::minimum{}});
  }
}

}  // namespace test
