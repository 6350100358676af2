#include <numeric>

#include "pairwise_distance/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

const std::vector<shape> reduction_sizes{{1, 1, 1, 1},      {2, 70, 700, 3},   {1, 3, 30000, 3},
                                         {2, 140, 300, 40}, {1, 40, 5000, 33}, {2, 3, 0, 2}};

/// Counts the near pairs whose indices add up to an even number, so that a wrong index shows.
struct near_and_even {
  float radius;

  __host__ __device__ bool operator()(index_t b, index_t i, index_t j, float distance) const {
    return distance < radius && (b + i + j) % 2 == 0;
  }
};

struct log_kernel {
  __host__ __device__ float operator()(index_t /*i*/, index_t /*j*/, float squared) const { return -200 - 8 * squared; }
};

struct peak_at_own_index {
  __host__ __device__ float operator()(index_t i, index_t j, float /*distance*/) const { return i == j ? 0 : -40; }
};

/// Scores that rise or fall along a row, with the first few left out.
struct ramp {
  float start, slope;

  __host__ __device__ float operator()(index_t i, index_t j, float /*distance*/) const {
    return j < i ? -INFINITY : std::fma(slope, static_cast<float>(j), start);
  }
};

scenario reduction_scenario(scratch need, const shape& sizes) {
  return {need, [=](trial& t) {
            const auto p = t.input<float, 2>("p", t.uniform({sizes[0], sizes[2]}));
            const auto q = t.input<float, 2>("q", t.uniform({sizes[1], sizes[2]}));
            const auto y = t.output<float, 1>("y", {sizes[0]});
            return [=](const auto& on, const relocation& at) {
              heddle::pairwise_reduce(on, at(p), at(q), log_kernel{}, at(y), heddle::squared_euclidean{},
                                      heddle::reduce{heddle::log_sum_exp{}});
            };
          }};
}

const scenarios reduction_scenarios{reduction_scenario(scratch::none, {30, 40, 3}),
                                    reduction_scenario(scratch::some, {40, 5000, 3}),
                                    reduction_scenario(scratch::dispensable, {300, 2000, 130})};

}  // namespace

HEDDLE_TEST_PROMISES("pairwise_reduce", reduction_scenarios)

HEDDLE_TEST("pairwise_reduce counts neighbours", "[pairwise_reduce]") {
  for (const shape& sizes : reduction_sizes) {
    trial t(on, storage::mixed);
    const index_t n = sizes[1];
    const index_t m = sizes[2];
    const auto p = t.input<float, 3>("p", t.integers({sizes[0], n, sizes[3]}, -2, 2));
    const auto q = t.input<float, 3>("q", t.integers({sizes[0], m, sizes[3]}, -2, 2));
    const auto counts = t.output<int, 2>("y", {sizes[0], n});
    const near_and_even term{std::sqrt(4.F * static_cast<float>(sizes[3]) + 0.5F)};
    heddle::pairwise_reduce(on, p, q, term, counts);
    const tensor all = reference::all_pairs(t.given(p), t.given(q), reference::euclidean);
    tensor expected({sizes[0], n});
    for (index_t at = 0; at < all.size(); ++at) {
      expected[at / m] += term(at / m / n, at / m % n, at % m, static_cast<float>(all[at])) ? 1 : 0;
    }
    CHECK(t.matches(counts, expected, exactly));
  }
}

HEDDLE_TEST("pairwise_reduce gives a kernel density whose terms would underflow", "[pairwise_reduce]") {
  for (const shape& sizes : reduction_sizes) {
    trial t(on);
    const auto p = t.input<float, 2>("p", t.uniform({sizes[1], sizes[3]}));
    const auto q = t.input<float, 2>("q", t.uniform({sizes[2], sizes[3]}));
    const auto y = t.output<float, 1>("y", {sizes[1]});
    heddle::pairwise_reduce(on, p, q, log_kernel{}, y, heddle::squared_euclidean{},
                            heddle::reduce{heddle::log_sum_exp{}});
    tensor terms = reference::all_pairs(t.given(p), t.given(q), reference::squared_euclidean);
    for (double& each : terms.values) each = -200 - 8 * each;
    CHECK(t.matches(y, reference::logsumexp(terms, 1, 0), promised_relative));
  }
}

HEDDLE_TEST("pairwise_reduce takes many dimensions on the tile for little shared memory", "[pairwise_reduce]") {
  trial t(on, storage::mixed);
  const auto p = t.input<float, 2>("p", t.uniform({70, 300}));
  const auto q = t.input<float, 2>("q", t.uniform({2200, 300}));
  const auto y = t.output<float, 1>("y", {70});
  heddle::pairwise_reduce(on, p, q, log_kernel{}, y, heddle::squared_euclidean{}, heddle::reduce{heddle::log_sum_exp{}},
                          heddle::tile<64, 64>{});
  tensor terms = reference::all_pairs(t.given(p), t.given(q), reference::squared_euclidean);
  for (double& each : terms.values) each = -200 - 8 * each;
  CHECK(t.matches(y, reference::logsumexp(terms, 1, 0), promised_relative));
}

HEDDLE_TEST("pairwise_reduce takes spmm's reducers and a tile", "[pairwise_reduce]") {
  constexpr index_t m = 4500;
  trial t(on);
  const auto p = t.input<double, 2>("p", t.uniform({33, 2}));
  const auto q = t.input<double, 2>("q", t.uniform({m, 2}));
  const auto y = t.output<double, 1>("y", {33});
  const tensor all = reference::all_pairs(t.given(p), t.given(q), reference::euclidean);
  const auto row = [&](index_t i) { return all.values.begin() + i * m; };
  const auto same = [] __host__ __device__(index_t /*i*/, index_t /*j*/, double distance) { return distance; };

  CHECK(t.refuses(
      [&] { heddle::pairwise_reduce(on, q, p, same, y, heddle::reduce{heddle::mean{}}, heddle::tile<32, 32>{}); },
      {"pairwise_reduce: y", "[33]", "[4500, 2]"}));
  heddle::pairwise_reduce(on, p, q, same, y, heddle::reduce{heddle::maximum{}}, heddle::tile<32, 32>{});
  CHECK(t.matches(y, tabulate({33}, [&](index_t i) { return *std::max_element(row(i), row(i + 1)); }), {1e-14}));
  heddle::pairwise_reduce(on, p, q, same, y, heddle::reduce{heddle::mean{}}, heddle::tile<32, 32>{});
  CHECK(t.matches(y, tabulate({33}, [&](index_t i) { return std::accumulate(row(i), row(i + 1), 0.0) / m; }), {1e-13}));
}

HEDDLE_TEST("pairwise_reduce's log_sum_exp keeps terms that are lost beside 1", "[pairwise_reduce]") {
  trial t(on);
  const auto p = t.input<float, 2>("p", t.uniform({5, 3}));
  const auto q = t.input<float, 2>("q", t.uniform({5001, 3}));
  const auto y = t.output<float, 1>("y", {5});
  heddle::pairwise_reduce(on, with_fixed_last<3>(p), q, peak_at_own_index{}, y, heddle::reduce{heddle::log_sum_exp{}});
  CHECK(t.matches(y, tensor({5}, 5000 * std::exp(-40.0)), {0, 1e-5}));
}

HEDDLE_TEST("pairwise_reduce's log_sum_exp follows scores of any size and slope", "[pairwise_reduce]") {
  constexpr ramp ramps[] = {{5, 1e-3F}, {5, 0.01F}, {5, 3}, {5, -3}, {-7e5F, 0.01F}, {1e10F, 1}, {2.5e38F, 1e34F}};
  for (const auto& [rows, m, dimensions] : {std::array<index_t, 3>{20, 5000, 3}, {2000, 2500, 7}, {900, 3000, 64}}) {
    const index_t n = is_gpu<Executor> ? rows : 20;
    for (const ramp& term : ramps) {
      trial t(on);
      const auto p = t.input<float, 2>("p", t.uniform({n, dimensions}));
      const auto q = t.input<float, 2>("q", t.uniform({m, dimensions}));
      const auto y = t.output<float, 1>("y", {n});
      heddle::pairwise_reduce(on, p, q, term, y, heddle::squared_euclidean{}, heddle::reduce{heddle::log_sum_exp{}});
      const tensor terms = tabulate({n, m}, [&, m = m](index_t at) { return term(at / m, at % m, 0); });
      CHECK(t.matches(y, reference::logsumexp(terms, 1, 0), {0, 1e-6}));
    }
  }
}

}  // namespace test
