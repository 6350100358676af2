#include <algorithm>
#include <cmath>
#include <heddle/pairwise_distance.cuh>
#include <vector>

#include "support/points.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr float bandwidth = 0.05f;

struct is_near {
  __device__ bool operator()(index_t /*i*/, index_t /*j*/, float squared) const {
    return squared < bandwidth * bandwidth;
  }
};

struct log_kernel {
  __device__ float operator()(index_t /*i*/, index_t /*j*/, float squared) const {
    return squared * (-0.5f / (bandwidth * bandwidth));
  }
};

/// The term of a Sinkhorn step, for the potentials g.
struct potential_less_cost {
  const float* g;

  __device__ float operator()(index_t /*i*/, index_t j, float squared) const { return g[j] - squared; }
};

/// The term of a Gaussian kernel matrix times the vector v.
struct weighted_kernel {
  const float* v;

  __device__ float operator()(index_t /*i*/, index_t j, float squared) const { return v[j] * __expf(-squared); }
};

enum class reduction : std::uint8_t { count, density, softmin, matvec };

/// Random queries against random candidates.
struct reduction_problem : problem {
  reduction_problem(index_t candidates, index_t queries, index_t dimensions, reduction kind)
      : problem(concatenate("float ", queries, "x", dimensions, " against ", candidates, "; ",
                            std::array{"count within a radius", "kernel density", "softmin",
                                       "Gaussian kernel times a vector"}[static_cast<int>(kind)])),
        kind(kind),
        p(*this, queries, dimensions),
        q(*this, candidates, dimensions) {}

  void run(heddle::gpu on) const {
    const auto reduce_with = [&](auto term, auto... options) {
      heddle::pairwise_reduce(on, p.view(), q.view(), term, heddle::view(y, p.size()), heddle::squared_euclidean{},
                              options...);
    };
    const heddle::reduce in_logarithms{heddle::log_sum_exp{}};
    if (kind == reduction::count) reduce_with(is_near{});
    if (kind == reduction::density) reduce_with(log_kernel{}, in_logarithms);
    if (kind == reduction::softmin) reduce_with(potential_less_cost{weights.data}, in_logarithms);
    if (kind == reduction::matvec) reduce_with(weighted_kernel{weights.data});
  }

  expectation reference(index_t i, const std::vector<double>& squares) const {
    const auto sum_of = [&](auto term) {
      double sum = 0;
      for (index_t j = 0; j < q.size(); ++j) sum += static_cast<double>(term(j));
      return sum;
    };
    const auto ratio = [&](index_t j) { return squares[j] / (bandwidth * bandwidth); };
    if (kind == reduction::count) {
      const double on_the_line = sum_of([&](index_t j) { return std::abs(ratio(j) - 1) < 1e-5; });
      return {i, sum_of([&](index_t j) { return ratio(j) < 1; }), on_the_line};
    }
    if (kind == reduction::matvec) {
      const auto term = [&](index_t j) { return weights[j] * std::exp(-squares[j]); };
      return {i, sum_of(term), 1e-5 * sum_of([&](index_t j) { return std::abs(term(j)); })};
    }
    const auto exponent = [&](index_t j) {
      return kind == reduction::density ? -ratio(j) / 2 : weights[j] - squares[j];
    };
    return near(i, std::log(sum_of([&](index_t j) { return std::exp(exponent(j)); })), 1e-5);
  }

  std::vector<expectation> references() const {
    return expect_of_rows<heddle::squared_euclidean>(
        p, q, [this](index_t i, const std::vector<double>& squares) { return std::vector{reference(i, squares)}; });
  }

  reduction kind;
  point_set<float> p;
  point_set<float> q;
  input<float> weights = add_random<float>(kind == reduction::softmin || kind == reduction::matvec ? q.size() : 0);
  float* y = add_output<float>(p.size(), references());
};

void add_reduction(suite& all, const std::string& name, index_t points, index_t dimensions, reduction kind) {
  const workload<reduction_problem> row(all, "pairwise_reduce/" + name, leading{points}, points, dimensions, kind);
}

}  // namespace

void add_pairwise_reduce(suite& all) {
  add_reduction(all, "count", 1000000, 3, reduction::count);
  add_reduction(all, "density", 1000000, 3, reduction::density);
  add_reduction(all, "softmin_d3", 100000, 3, reduction::softmin);
  add_reduction(all, "softmin_d64", 32768, 64, reduction::softmin);
  add_reduction(all, "matvec", 100000, 3, reduction::matvec);
}

}  // namespace bench
