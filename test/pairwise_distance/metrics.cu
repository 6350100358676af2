#include <numeric>

#include "pairwise_distance/problem.cuh"
#include "support/data.hpp"

namespace test {
namespace {

// One small kernel for each metric keeps this file quick to compile.
constexpr heddle::tile<32, 32> small_tile;

/// The example of docs/pairwise_distance.md.
struct jensen_shannon {
  template <class Real>
  __host__ __device__ Real add(Real sum, Real p, Real q) const {
    const Real middle = (p + q) / 2;
    return sum + (p > 0 ? p * log(p / middle) : 0) + (q > 0 ? q * log(q / middle) : 0);
  }
  template <class Real>
  __host__ __device__ Real finish(Real sum) const {
    return sum < 0 ? 0 : sqrt(sum / 2);
  }
};

/// The symmetric matrix whose entries above the diagonal are given row by row.
tensor from_condensed(const tensor& condensed, index_t order) {
  tensor square({order, order});
  index_t next = 0;
  for (index_t row = 0; row < order; ++row) {
    for (index_t column = row + 1; column < order; ++column) {
      square[row * order + column] = square[column * order + row] = condensed[next++];
    }
  }
  return square;
}

heddle::triclinic_box box_of(const std::array<reference::point, 3>& edges) {
  double rows[3][3];
  for (int i = 0; i < 9; ++i) rows[i / 3][i % 3] = edges[i / 3][i % 3];
  return heddle::triclinic_box(rows);
}

}  // namespace

HEDDLE_TEST("pairwise_distance agrees with SciPy's test data", "[pairwise_distance][data]") {
  const auto check = [&](const std::string& name, const tensor& cloud, auto metric) {
    trial t(on);
    t.note(name);
    const distance_problem<double, double, 2> points(t, cloud, cloud);
    heddle::pairwise_distance(on, points.p, points.q, points.d, metric, small_tile);
    CHECK(t.matches(points.d, from_condensed(read_numbers("pdist/pdist-" + name + "-ml.txt", {190}), 20), {5e-7}));
  };
  const tensor cloud = read_numbers("pdist/pdist-double-inp.txt", {20, 100});
  check("euclidean", cloud, heddle::euclidean{});
  check("cityblock", cloud, heddle::manhattan{});
  check("chebyshev", cloud, heddle::chebyshev{});
  check("minkowski-3.2", cloud, heddle::minkowski{3.2});
  check("cosine", cloud, heddle::cosine{});
  check("correlation", cloud, heddle::correlation{});
  check("hamming", read_numbers("pdist/pdist-boolean-inp.txt", {20, 100}), heddle::hamming{});
  const auto share = [&](index_t at) {
    const auto row = cloud.values.begin() + at / 100 * 100;
    return cloud[at] / std::accumulate(row, row + 100, 0.0);
  };
  check("jensenshannon", tabulate(cloud.extents, share), jensen_shannon{});
}

HEDDLE_TEST("every metric takes any layout, and keeps a NaN to its own point", "[pairwise_distance]") {
  const auto check = [&](auto metric, const reference::distance_function& expected, const tolerance& allowed) {
    for (const index_t dimensions : {2, 3, 37}) {
      trial t(on, storage::mixed);
      tensor left = t.integers({2, 35, dimensions}, -3, 3);
      left[7 * dimensions] = not_a_number;
      const distance_problem<float> points(t, left, t.integers({2, 68, dimensions}, -3, 3));
      heddle::pairwise_distance(on, points.p, points.q, points.d, metric, small_tile);
      CHECK(t.matches(points.d, points.expected(expected), allowed));
    }
  };
  check(heddle::chebyshev{}, reference::chebyshev, exactly);
  check(heddle::inner_product{}, reference::inner_product, exactly);
  check(heddle::hamming{}, reference::hamming, {0, 2 * roundoff<float>});
  check(heddle::minkowski{0.7}, reference::minkowski(0.7), promised_relative);
  check(heddle::cosine{}, reference::cosine, promised_absolute);
  check(heddle::correlation{}, reference::correlation, promised_absolute);
}

HEDDLE_TEST("cosine and correlation take points of any length", "[pairwise_distance]") {
  trial t(on);
  const tensor axes({2, 2}, {1e200, 0, 0, 1e-200});
  const distance_problem<double, double, 2> points(t, axes, axes);
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::cosine{}, small_tile);
  CHECK(t.matches(points.d, tensor({2, 2}, {0, 1, 1, 0}), {1e-15}));
  heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::correlation{}, small_tile);
  CHECK(t.matches(points.d, tensor({2, 2}, {0, 2, 2, 0}), {1e-15}));
}

HEDDLE_TYPED_TEST("an orthorhombic box gives the nearest image", "[pairwise_distance]", float, double) {
  for (const index_t dimensions : {1, 2, 3}) {
    trial t(on, storage::mixed);
    const distance_problem<T> points(t, t.uniform({2, 20, dimensions}, -3, 3), t.uniform({2, 68, dimensions}, -3, 3));
    heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::orthorhombic_box(2, 3, 2.5), small_tile);
    const tolerance allowed{32 * roundoff<T>};
    CHECK(t.matches(points.d, points.expected(reference::nearest_image({{{2, 0, 0}, {0, 3, 0}, {0, 0, 2.5}}}, 3)),
                    allowed));
    heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::orthorhombic_box(2), small_tile);
    CHECK(t.matches(points.d, points.expected(reference::nearest_image({{{2, 0, 0}, {0, 0, 0}, {0, 0, 0}}}, 3)),
                    allowed));
  }
}

HEDDLE_TYPED_TEST("a triclinic box gives the nearest image, however skewed its edges", "[pairwise_distance]", float,
                  double) {
  for (int repeat = 0; repeat < 12; ++repeat) {
    trial t(on);
    const std::array<reference::point, 3> plain{
        {{t.real(1, 3), 0, 0}, {t.real(-1, 1), t.real(1, 3), 0}, {t.real(-1, 1), t.real(-1, 1), t.real(1, 3)}}};
    // Adding multiples of one edge to another leaves the lattice as it is.
    std::array<reference::point, 3> skewed = plain;
    for (int shear = 0; shear < repeat % 4; ++shear) {
      const auto times = static_cast<double>(t.integer(-4, 4));
      for (int k = 0; k < 3; ++k) skewed[shear][k] += times * skewed[(shear + 1) % 3][k];
    }
    const distance_problem<T> points(t, {1, 12, 33, 3});
    heddle::pairwise_distance(on, points.p, points.q, points.d, box_of(skewed), small_tile);
    CHECK(
        t.matches(points.d, points.expected(reference::nearest_image(plain, 6)), {std::max(32 * roundoff<T>, 1e-12)}));
  }
}

HEDDLE_TEST("a triclinic box goes past rounding the fractional coordinates", "[pairwise_distance]") {
  trial t(on);
  const distance_problem<float> pair(t, tensor({1, 1, 3}, {0.5338, 1.5336, 0.9745}),
                                     tensor({1, 1, 3}, {1.4097, 1.9486, 1.1537}));
  heddle::pairwise_distance(on, pair.p, pair.q, pair.d, heddle::triclinic_box::from_cell(2, 2, 2, 46.8, 34.4, 78.7),
                            small_tile);
  CHECK(t.matches(pair.d, tensor({1, 1, 1}, 0.61867), {5e-6}));
}

TEST_CASE("a box wraps a difference to its shortest image", "[pairwise_distance]") {
  float square[] = {3.5F, -2.25F, 40};
  heddle::orthorhombic_box(2, 3).wrap(square);
  CHECK(std::array{square[0], square[1], square[2]} == std::array{-0.5F, 0.75F, 40.F});
  double skewed[] = {3.25, 2.5, -4};
  box_of({{{2, 0, 0}, {1, 2, 0}, {0, 0, 4}}}).wrap(skewed);
  CHECK(std::array{skewed[0], skewed[1], skewed[2]} == std::array{0.25, 0.5, 0.0});
}

HEDDLE_TEST("pairwise_distance refuses a metric that makes no sense", "[pairwise_distance][errors]") {
  trial t(on);
  const distance_problem<float> points(t, {1, 2, 2, 3});
  const distance_problem<float> wide_points(t, {1, 2, 2, 4});
  const auto call = [&](const distance_problem<float>& of, auto metric) {
    return [&, metric] { heddle::pairwise_distance(on, of.p, of.q, of.d, metric, small_tile); };
  };
  for (const double power : {0.0, -1.0, infinity, not_a_number}) {
    CHECK(t.refuses(call(points, heddle::minkowski{power}), {"power"}));
  }
  CHECK(t.refuses(call(points, heddle::orthorhombic_box(1, 0, 1)), {"box"}));
  CHECK(t.refuses(call(points, heddle::triclinic_box::from_cell(1, 1, 1, 20, 20, 90)), {"box"}));
  CHECK(t.refuses(call(points, box_of({{{1, 0, 0}, {0, 1, 0}, {1, 1, 0}}})), {"box"}));
  CHECK(t.refuses(call(wide_points, heddle::orthorhombic_box(1, 1, 1)), {"p [1, 2, 4]", "3 dimensions"}));
}

HEDDLE_TEST("an epilogue gets each pair once, and may change its type", "[pairwise_distance]") {
  for (const shape& sizes : {shape{2, 70, 133, 3}, shape{2, 70, 132, 3}, shape{2, 130, 136, 40}}) {
    for (const storage kind : {storage::packed, storage::padded}) {
      trial t(on, kind);
      const distance_problem<float> points(t, t.integers({2, sizes[1], sizes[3]}, -1, 1),
                                           t.integers({2, sizes[2], sizes[3]}, -1, 1));
      const auto bins = t.output<std::uint8_t, 3>("bins", {2, sizes[1], sizes[2]});
      const auto calls = t.in_out<int, 3>("calls", tensor({2, sizes[1], sizes[2]}));
      heddle::pairwise_distance(on, points.p, points.q, bins, heddle::squared_euclidean{},
                                heddle::epilogue{[=] __host__ __device__(index_t b, index_t i, index_t j, float d) {
                                  ++calls(b, i, j);
                                  return std::lround(d);
                                }});
      CHECK(t.matches(bins, points.expected(reference::squared_euclidean), exactly));
      CHECK(t.matches(calls, tensor({2, sizes[1], sizes[2]}, 1), exactly));
    }
  }
}

}  // namespace test
