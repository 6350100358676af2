#include <cmath>
#include <heddle/gaussian_mixture.cuh>

#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

/// Lower triangles near the identity.
struct random_factors {
  uniform entries;
  index_t order;

  __host__ __device__ float operator()(index_t position) const {
    const index_t row = position / order % order;
    if (position % order > row) return 0;
    return position % order == row ? 1 + entries(position) : entries(position);
  }
};

struct mixture_problem : problem {
  mixture_problem(index_t count, index_t components, index_t dimensions)
      : problem(concatenate("float ", count, " points; ", components, " components; ", dimensions, " dimensions")),
        count(count),
        components(components),
        dimensions(dimensions) {}

  void run(heddle::gpu on) const {
    const heddle::gaussian_mixture mixture{heddle::view(weights.data, components),
                                           heddle::view(means.data, components, dimensions),
                                           heddle::view(factors.data, components, dimensions, dimensions)};
    heddle::mixture_log_likelihood(on, heddle::view(points.data, count, dimensions), mixture, heddle::view(y, count));
  }

  expectation reference(index_t point) const {
    double density = 0;
    std::vector<double> z(dimensions);
    for (index_t k = 0; k < components; ++k) {
      double joint = weights[k];
      for (index_t i = 0; i < dimensions; ++i) {
        const index_t row = k * dimensions + i;
        z[i] = points[point * dimensions + i] - means[row];
        for (index_t j = 0; j < i; ++j) z[i] -= factors[row * dimensions + j] * z[j];
        z[i] /= factors[row * dimensions + i];
        joint *= std::exp(-z[i] * z[i] / 2) / (std::sqrt(2 * M_PI) * factors[row * dimensions + i]);
      }
      density += joint;
    }
    return near(point, std::log(density), 1e-5);
  }

  index_t count;
  index_t components;
  index_t dimensions;
  input<float> points = add_random<float>(count * dimensions, -2, 2);
  input<float> weights = add_random<float>(components, 0.1f, 1);
  input<float> means = add_random<float>(components * dimensions);
  input<float, random_factors> factors =
      add_input<float>(components * dimensions * dimensions, random_factors{{fresh_bits(), -0.1f, 0.1f}, dimensions});
  float* y = add_sampled_output<float>(count, [this](index_t point) { return reference(point); });
};

void add_mixture(suite& all, index_t points, index_t components, index_t dimensions) {
  const workload<mixture_problem> row(all, concatenate("gaussian_mixture/d", dimensions), leading{points}, components,
                                      dimensions);
}

}  // namespace

void add_gaussian_mixture(suite& all) {
  add_mixture(all, 4194304, 16, 3);
  add_mixture(all, 1048576, 64, 16);
  add_mixture(all, 262144, 32, 64);
}

}  // namespace bench
