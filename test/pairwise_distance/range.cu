#include "pairwise_distance/problem.cuh"

// Distances whose squares, or higher powers, leave the range of their type; and sums of very many terms.

namespace test {
namespace {

/// A metric's value in units of the largest difference, where nothing leaves double's range.
reference::distance_function without_overflow(const reference::distance_function& distance) {
  return [distance](const reference::point& p, const reference::point& q) {
    const double unit = reference::chebyshev(p, q);
    reference::point gaps(p.size());
    for (std::size_t k = 0; k < p.size(); ++k) gaps[k] = (p[k] - q[k]) / unit;
    return unit > 0 && unit < infinity ? unit * distance(gaps, reference::point(p.size())) : unit;
  };
}

template <class T>
constexpr double huge = std::is_same_v<T, double> ? 1e300 : 1e36;

/// In turn the points are ordinary, huge, tiny, just too large and too small to square, 0, and 1 but for a tiny
/// coordinate.
template <class T>
tensor points_of_every_size(trial& t, index_t count, index_t dimensions) {
  const double edge = std::sqrt(huge<T>) * 1e5;
  const double sizes[] = {1, huge<T>, 1 / huge<T>, edge, 1 / edge, 0};
  return tabulate({1, count, dimensions}, [&](index_t at) {
    const index_t kind = at / dimensions % 7;
    if (kind < 6) return sizes[kind] * t.real(-1, 1);
    return at % dimensions == dimensions - 1 ? t.real(1, 2) / edge : 1;
  });
}

template <class T, class Executor, class... Options>
void check_every_size(const Executor& on, const reference::distance_function& distance, Options... options) {
  // {n, m, k}: the narrow tile, points in registers, each wide tile, and tensor cores.
  for (const shape& size : {shape{9, 20, 2}, {40, 132, 3}, {70, 131, 5}, {30, 140, 20}, {140, 133, 40}}) {
    trial t(on);
    const distance_problem<T, wide<T>> points(t, points_of_every_size<T>(t, size[0], size[2]),
                                              points_of_every_size<T>(t, size[1], size[2]));
    heddle::pairwise_distance(on, points.p, points.q, points.d, options...);
    CHECK(t.matches(points.d, points.expected(without_overflow(distance)), promised_relative));
  }
}

struct distance_to_third {
  __host__ __device__ float operator()(index_t /*b*/, index_t /*i*/, index_t j, float distance) const {
    return j == 2 ? distance : 0;
  }
};

/// Nine tenths of each picture is a background of one shade.
tensor pictures(trial& t, index_t count, index_t values) {
  const tensor shades = t.uniform({count}, 0, 1);
  return tabulate({1, count, values}, [&](index_t at) { return t.one_in(10) ? t.real(0, 1) : shades[at / values]; });
}

}  // namespace

HEDDLE_TEST("a distance in range is right although its powers are not", "[pairwise_distance]") {
  trial t(on);
  const distance_problem<float> points(t, tensor({1, 1, 2}), tensor({1, 2, 2}, {300, 400, 1e20, 0}));
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::minkowski{15});
  CHECK(t.matches(points.d, tensor({1, 1, 2}, {400.35416, 1e20}), {0, 1e-6}));
  heddle::pairwise_distance(on, points.p, points.q, points.d);
  CHECK(t.matches(points.d, tensor({1, 1, 2}, {500, 1e20}), {0, 1e-6}));
}

HEDDLE_TYPED_TEST("euclidean distances are right among points of every size", "[pairwise_distance]", float, double,
                  bfloat16) {
  check_every_size<T>(on, reference::euclidean);
}

HEDDLE_TEST("minkowski distances are right among points of every size", "[pairwise_distance]") {
  for (const double power : {0.9, 3.0, 40.0}) {
    CAPTURE(power);
    check_every_size<float>(on, reference::minkowski(power), heddle::minkowski{power});
  }
}

HEDDLE_TEST("an eps outside float's range counts in full", "[pairwise_distance]") {
  for (const index_t dimensions : {2, 3, 40}) {
    for (const double eps : {1e-60, 1e60}) {
      trial t(on);
      const distance_problem<float> points(t, tensor({1, 40, dimensions}, 1), tensor({1, 68, dimensions}, 1));
      heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::euclidean{eps});
      CHECK(t.matches(points.d, tensor({1, 40, 68}, std::sqrt(eps)), promised_relative));
    }
  }
}

HEDDLE_TEST("periodic distances are right in boxes of every size", "[pairwise_distance]") {
  for (const double side : {1e-25, 1e25}) {
    for (const index_t count : {9, 68}) {
      trial t(on);
      const auto cloud = [&] { return t.uniform({1, count, 3}, 0, side); };
      const distance_problem<float> points(t, cloud(), cloud());
      const tensor expected =
          points.expected(reference::nearest_image({{{side, 0, 0}, {0, side, 0}, {0, 0, side}}}, 1));
      heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::orthorhombic_box(side, side, side));
      CHECK(t.matches(points.d, expected, {1e-6 * side}));
      heddle::pairwise_distance(on, points.p, points.q, points.d,
                                heddle::triclinic_box::from_cell(side, side, side, 90, 90, 90));
      CHECK(t.matches(points.d, expected, {1e-6 * side}));
    }
  }
}

HEDDLE_TEST("neighbours and reductions are right at every size", "[nearest_neighbors][pairwise_reduce]") {
  for (const double size : {1e-30, 1e-21, 1e22, 1e35}) {
    for (const shape& extents : {shape{5, 5000, 3}, {40, 300, 40}}) {
      CAPTURE(size);
      trial t(on);
      const auto p = t.input<float, 3>("p", t.uniform({1, extents[0], extents[2]}, -size, size));
      const auto q = t.input<float, 3>("q", t.uniform({1, extents[1], extents[2]}, -size, size));
      const auto near = t.output<float, 3>("distances", {1, extents[0], 3});
      const auto which = t.output<int, 3>("indices", {1, extents[0], 3});
      const auto third = t.output<float, 2>("y", {1, extents[0]});
      heddle::nearest_neighbors(on, p, q, near, which);
      heddle::pairwise_reduce(on, p, q, distance_to_third{}, third);

      const tensor all = reference::all_pairs(t.given(p), t.given(q), reference::euclidean);
      const tensor expected = reference::nearest(all, 3).distances;
      const tensor found = t.result(which);
      const auto named = [&](index_t at) { return all[at / 3 * extents[1] + static_cast<index_t>(found[at])]; };
      CHECK(t.matches(near, expected, promised_relative));
      CHECK(compare(tabulate(found.extents, named), expected, promised_relative));
      CHECK(t.matches(third, tabulate({1, extents[0]}, [&](index_t i) { return all[i * extents[1] + 2]; }),
                      promised_relative));
    }
  }
}

HEDDLE_TEST("distances among large pictures stay within 1e-5", "[pairwise_distance]") {
  trial t(on);
  const tensor all = pictures(t, 12, 150528);
  const distance_problem<float> points(t, all, all);
  const tensor squares = points.expected(reference::squared_euclidean);
  heddle::pairwise_distance(on, points.p, points.q, points.d);
  CHECK(t.matches(points.d, points.expected(reference::euclidean), promised_relative));
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::squared_euclidean{});
  CHECK(t.matches(points.d, squares, promised_relative));
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::squared_euclidean{}, heddle::tile<64, 128>{});
  CHECK(t.matches(points.d, squares, promised_relative));
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::cosine{});
  CHECK(t.matches(points.d, points.expected(reference::cosine), promised_absolute));
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::manhattan{});
  CHECK(t.matches(points.d, points.expected(reference::minkowski(1)), promised_relative));

  const auto near = t.output<float, 3>("distances", {1, 12, 12});
  const auto which = t.output<int, 3>("indices", {1, 12, 12});
  heddle::nearest_neighbors(on, points.p, points.q, near, which, heddle::squared_euclidean{});
  CHECK(t.matches(near, reference::nearest(squares, 12).distances, promised_relative));
}

HEDDLE_TEST("the nearest by inner_product is the least product", "[nearest_neighbors]") {
  trial t(on);
  const auto p = t.input<float, 3>("p", tensor({1, 1, 2}, {1, 0}));
  const auto q = t.input<float, 3>("q", tensor({1, 3, 2}, {0, 1, 2, 0, -2, 0}));
  const auto negated = t.input<float, 3>("-p", tensor({1, 1, 2}, {-1, 0}));
  const auto near = t.output<float, 3>("distances", {1, 1, 1});
  const auto which = t.output<int, 3>("indices", {1, 1, 1});
  heddle::nearest_neighbors(on, p, q, near, which, heddle::inner_product{});
  CHECK(t.result(which)[0] == 2);
  heddle::nearest_neighbors(on, negated, q, near, which, heddle::inner_product{});
  CHECK(t.result(which)[0] == 1);
}

}  // namespace test
