#include <cmath>
#include <heddle/gaussian_mixture.cuh>
#include <numeric>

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

enum class task : std::uint8_t { score, responsibilities, em_step, backward };

template <bool IsDiagonal>
struct mixture_problem : problem {
  mixture_problem(index_t count, index_t components, index_t dimensions, task work)
      : problem(concatenate("float ", count, " points; ", components, " components; ", dimensions, " dimensions")),
        count(count),
        components(components),
        dimensions(dimensions),
        work(work) {
    if (work == task::responsibilities) {
      shares = add_sampled_output<float>(count * components, [this](index_t at) {
        const index_t point = at / this->components;
        return near(at, std::exp(log_joint(point, at % this->components) - log_likelihood(point)), 1e-5);
      });
    }
    if (work == task::score || work == task::responsibilities) {
      y = add_sampled_output<float>(count, [this](index_t point) { return near(point, log_likelihood(point), 1e-5); });
    } else if (work == task::em_step) {
      sum_of_weights = add_summary(1, {near(0, 1, 1e-5)});
    } else {
      dy = add_random<float>(count);
      dpoints = add_sampled_output<float>(count * dimensions, [this](index_t at) { return near(at, slope(at), 1e-4); });
    }
  }

  template <class T>
  auto mixture_at(T* of_weights, T* of_means, T* of_factors) const {
    const auto mixture = [&](auto factor_view) {
      return heddle::gaussian_mixture{heddle::view(of_weights, components),
                                      heddle::view(of_means, components, dimensions), factor_view};
    };
    if constexpr (IsDiagonal) {
      return mixture(
          heddle::strided_view(of_factors, {components, dimensions}, {dimensions * dimensions, dimensions + 1}));
    } else {
      return mixture(heddle::view(of_factors, components, dimensions, dimensions));
    }
  }

  void prepare() const override {
    if (work != task::em_step) return;
    const auto copy = [](const device_array<float>& to, const float* from, index_t size) {
      check(cudaMemcpyAsync(to.get(), from, size * sizeof(float), cudaMemcpyDefault));
    };
    copy(new_weights, weights.data, components);
    copy(new_means, means.data, components * dimensions);
    copy(new_factors, factors.data, components * dimensions * dimensions);
  }

  void run(heddle::gpu on) const {
    const auto all = heddle::view(points.data, count, dimensions);
    const auto mixture = mixture_at(weights.data, means.data, factors.data);
    const auto written = mixture_at(new_weights.get(), new_means.get(), new_factors.get());
    if (work == task::score) {
      heddle::mixture_log_likelihood(on, all, mixture, heddle::view(y, count));
    } else if (work == task::responsibilities) {
      heddle::mixture_log_likelihood(on, all, mixture, heddle::view(y, count),
                                     heddle::responsibilities{heddle::view(shares, count, components)});
    } else if (work == task::em_step) {
      heddle::mixture_em_step(on, all, written, heddle::view(total.get()));
    } else {
      heddle::mixture_log_likelihood_backward(on, all, mixture, heddle::view(dy.data, count),
                                              heddle::view(dpoints, count, dimensions), written);
    }
  }

  /// A step's reference would take the host minutes, so the check is only that every point was shared out.
  void summarize() const override {
    if (work != task::em_step) return;
    const std::vector<float> fitted = download(new_weights.get(), components);
    const double sum = std::accumulate(fitted.begin(), fitted.end(), 0.0);
    check(cudaMemcpy(sum_of_weights, &sum, sizeof sum, cudaMemcpyDefault));
  }

  double factor(index_t k, index_t i, index_t j) const {
    return IsDiagonal && i != j ? 0 : factors[(k * dimensions + i) * dimensions + j];
  }

  std::vector<double> whitened(index_t point, index_t k) const {
    std::vector<double> z(dimensions);
    for (index_t i = 0; i < dimensions; ++i) {
      z[i] = points[point * dimensions + i] - means[k * dimensions + i];
      for (index_t j = 0; j < i; ++j) z[i] -= factor(k, i, j) * z[j];
      z[i] /= factor(k, i, i);
    }
    return z;
  }

  double log_joint(index_t point, index_t k) const {
    const std::vector<double> z = whitened(point, k);
    double sum = std::log(weights[k]);
    for (index_t i = 0; i < dimensions; ++i) sum -= z[i] * z[i] / 2 + std::log(std::sqrt(2 * M_PI) * factor(k, i, i));
    return sum;
  }

  double log_likelihood(index_t point) const {
    double density = 0;
    for (index_t k = 0; k < components; ++k) density += std::exp(log_joint(point, k));
    return std::log(density);
  }

  /// An entry of the points' gradient.
  double slope(index_t at) const {
    const index_t point = at / dimensions;
    const double whole = log_likelihood(point);
    double sum = 0;
    for (index_t k = 0; k < components; ++k) {
      std::vector<double> v = whitened(point, k);
      for (index_t i = dimensions - 1; i >= 0; --i) {
        v[i] /= factor(k, i, i);
        for (index_t j = 0; j < i; ++j) v[j] -= factor(k, i, j) * v[i];
      }
      sum -= dy[point] * std::exp(log_joint(point, k) - whole) * v[at % dimensions];
    }
    return sum;
  }

  index_t count;
  index_t components;
  index_t dimensions;
  task work;
  input<float> points = add_random<float>(count * dimensions, -2, 2);
  input<float> weights = add_random<float>(components, 0.1f, 1);
  input<float> means = add_random<float>(components * dimensions);
  input<float, random_factors> factors =
      add_input<float>(components * dimensions * dimensions, random_factors{{fresh_bits(), -0.1f, 0.1f}, dimensions});
  device_array<float> new_weights = allocate<float>(components);
  device_array<float> new_means = allocate<float>(components * dimensions);
  device_array<float> new_factors = allocate<float>(components * dimensions * dimensions);
  device_array<double> total = allocate<double>(1);
  input<float> dy = {};
  float* y = nullptr;
  float* shares = nullptr;
  float* dpoints = nullptr;
  double* sum_of_weights = nullptr;
};

template <bool IsDiagonal = false>
void add_mixture(suite& all, const std::string& name, index_t points, index_t components, index_t dimensions,
                 task work = task::score) {
  const workload<mixture_problem<IsDiagonal>> row(all, "gaussian_mixture/" + name, leading{points}, components,
                                                  dimensions, work);
}

}  // namespace

void add_gaussian_mixture(suite& all) {
  for (const auto& [suffix, work] :
       {std::pair{"", task::score}, {"_em", task::em_step}, {"_backward", task::backward}}) {
    add_mixture(all, concatenate("d3", suffix), 4194304, 16, 3, work);
    add_mixture(all, concatenate("d16", suffix), 1048576, 64, 16, work);
    add_mixture(all, concatenate("d64", suffix), 262144, 32, 64, work);
    add_mixture<true>(all, concatenate("d64_diagonal", suffix), 262144, 32, 64, work);
  }
  add_mixture(all, "d17", 1048576, 64, 17);
  add_mixture(all, "d3_responsibilities", 4194304, 16, 3, task::responsibilities);
  add_mixture(all, "many", 1000, 2048, 39);
}

}  // namespace bench
