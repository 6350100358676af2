#include <algorithm>
#include <cmath>
#include <heddle/pairwise_distance.cuh>

#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr index_t neighbors = 16;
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

enum class reduction : std::uint8_t { nearest, count, density };

/// Random queries against random candidates.
struct reduction_problem : problem {
  reduction_problem(index_t candidates, index_t queries, index_t dimensions, reduction kind)
      : problem(
            concatenate("float ", queries, "x", dimensions, " against ", candidates, "; ",
                        std::array{"16 nearest", "count within a radius", "kernel density"}[static_cast<int>(kind)])),
        candidates(candidates),
        queries(queries),
        dimensions(dimensions),
        kind(kind) {}

  void run(heddle::gpu on) const {
    const auto these = heddle::view(p.data, queries, dimensions);
    const auto those = heddle::view(q.data, candidates, dimensions);
    if (kind == reduction::nearest) {
      heddle::nearest_neighbors(on, these, those, heddle::view(y, queries, width),
                                heddle::view(indices, queries, width));
    } else if (kind == reduction::count) {
      heddle::pairwise_reduce(on, these, those, is_near{}, heddle::view(y, queries), heddle::squared_euclidean{});
    } else {
      heddle::pairwise_reduce(on, these, those, log_kernel{}, heddle::view(y, queries), heddle::squared_euclidean{},
                              heddle::reduce{heddle::log_sum_exp{}});
    }
  }

  expectation reference(index_t position) const {
    std::vector<double> squares(candidates);
    for (index_t k = 0; k < dimensions; ++k) {
      const double own = p[position / width * dimensions + k];
      for (index_t j = 0; j < candidates; ++j) squares[j] += std::pow(own - q[j * dimensions + k], 2);
    }
    if (kind == reduction::nearest) {
      std::nth_element(squares.begin(), squares.begin() + position % width, squares.end());
      const double distance = std::sqrt(squares[position % width]);
      return {position, distance, 1e-5 * distance};
    }
    double sum = 0;
    double on_the_line = 0;
    for (const double each : squares) {
      const double ratio = each / (bandwidth * bandwidth);
      sum += kind == reduction::count ? static_cast<double>(ratio < 1) : std::exp(-ratio / 2);
      on_the_line += static_cast<double>(std::abs(ratio - 1) < 1e-5);
    }
    return kind == reduction::count ? expectation{position, sum, on_the_line} : near(position, std::log(sum), 1e-5);
  }

  index_t candidates;
  index_t queries;
  index_t dimensions;
  reduction kind;
  index_t width = kind == reduction::nearest ? neighbors : 1;
  input<float> p = add_random<float>(queries * dimensions);
  input<float> q = add_random<float>(candidates * dimensions);
  int* indices = add_array(allocate<int>(queries * width), kind == reduction::nearest ? queries * width : 0);
  // Each sample costs a pass over the candidates.
  float* y = add_output<float>(queries * width, parallel_map(sample_positions(queries* width, 16),
                                                             [this](index_t position) { return reference(position); }));
};

void add_reduction(suite& all, const std::string& id, index_t queries, index_t candidates, index_t dimensions,
                   reduction kind) {
  const workload<reduction_problem> row(all, id, leading{candidates}, queries, dimensions, kind);
}

}  // namespace

void add_pairwise_reduce(suite& all) {
  constexpr index_t million = 1000000;
  add_reduction(all, "nearest_neighbors/million", million, million, 3, reduction::nearest);
  add_reduction(all, "nearest_neighbors/few", 64, 10 * million, 3, reduction::nearest);
  add_reduction(all, "nearest_neighbors/d128", 16384, 131072, 128, reduction::nearest);
  add_reduction(all, "pairwise_reduce/count", million, million, 3, reduction::count);
  add_reduction(all, "pairwise_reduce/density", million, million, 3, reduction::density);
}

}  // namespace bench
