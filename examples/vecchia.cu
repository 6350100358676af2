// The Vecchia approximation to the likelihood of a Gaussian process, in which each observation depends only on its 30
// nearest earlier ones. One kernel gathers those, builds their covariance, factors it and solves, all in registers.
// With the host calls, the covariances alone would take 3.6 KB of memory for each point.

#include <numeric>
#include <random>

#include <heddle/cholesky.cuh>
#include <heddle/pairwise_distance.cuh>
#include <heddle/warp/cholesky.cuh>
#include <heddle/warp/solve.cuh>

#include "support/command_line.hpp"
#include "support/device.cuh"

using heddle::index_t;

constexpr int neighbors = 30;
constexpr int order = 32;  // the neighbours, padded with the identity
constexpr int lanes = 16;  // for each point
constexpr int block_threads = 64;
constexpr double log_two_pi = 1.8378770664093453;

/// One that is absent has no covariance with any other, and the value 0.
struct observation {
  float x = 0, y = 0, value = 0;
  bool is_present = false;
};

/// A process in the plane with an exponential covariance and a variance of 1, observed with noise.
struct process {
  index_t count;
  const float* places;  ///< [count, 2]
  const float* values;
  const int* earlier;  ///< [count, neighbors], with -1 where there are too few
  float inverse_length, noise;

  __host__ __device__ observation at(index_t i) const { return {places[2 * i], places[2 * i + 1], values[i], true}; }

  __host__ __device__ observation neighbor(index_t i, int j) const {
    return j < neighbors && earlier[i * neighbors + j] >= 0 ? at(earlier[i * neighbors + j]) : observation{};
  }

  __host__ __device__ float covariance(const observation& a, const observation& b) const {
    const float distance = sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
    return a.is_present && b.is_present ? expf(-distance * inverse_length) : 0;
  }

  /// With L the factor of the neighbours' covariance, u solves L u = their covariances with the point, and v solves
  /// L v = their values. Given them, the point has the mean u . v, and its variance is less by u . u.
  __host__ __device__ float log_density(float value, float u_dot_u, float u_dot_v) const {
    const float variance = 1 + noise - u_dot_u;
    return -((value - u_dot_v) * (value - u_dot_v) / variance + logf(variance) + static_cast<float>(log_two_pi)) / 2;
  }
};

__global__ void __launch_bounds__(block_threads) vecchia_kernel(process model, float* terms) {
  constexpr int rows = order / lanes;
  // A group past the end repeats the last point, since its whole warp calls the pieces.
  const index_t i = min((index_t{blockIdx.x} * block_threads + threadIdx.x) / lanes, model.count - 1);
  const int lane = static_cast<int>(threadIdx.x) % lanes;
  const observation point = model.at(i);
  observation own[rows];
  float u[rows];
  float v[rows];
  for (int r = 0; r < rows; ++r) {
    own[r] = model.neighbor(i, r * lanes + lane);
    u[r] = model.covariance(own[r], point);
    v[r] = own[r].value;
  }

  float factor[rows][order] = {};
#pragma unroll
  for (int j = 0; j < order; ++j) {
    const observation other = heddle::warp::permute<lanes>(own[j / lanes], j % lanes);
    for (int r = j / lanes; r < rows; ++r) factor[r][j] = j == r * lanes + lane ? 1 : model.covariance(own[r], other);
  }
  heddle::warp::cholesky<lanes>(factor, model.noise);  // a failure leaves NaN, which reaches the result
  heddle::warp::triangular_solve_striped<lanes>(factor, u);
  heddle::warp::triangular_solve_striped<lanes>(factor, v);

  const float u_dot_u = heddle::warp::all_sum<lanes>(u[0] * u[0] + u[1] * u[1]);
  const float u_dot_v = heddle::warp::all_sum<lanes>(u[0] * v[0] + u[1] * v[1]);
  if (lane == 0) terms[i] = model.log_density(point.value, u_dot_u, u_dot_v);
}

void find_terms(heddle::gpu on, const process& model, float* terms) {
  const index_t blocks = (model.count * lanes + block_threads - 1) / block_threads;
  vecchia_kernel<<<blocks, block_threads, 0, on.stream()>>>(model, terms);
  example::check(cudaGetLastError());
}

/// The exact log-likelihood of some observations, from the host calls.
double log_likelihood(const process& model, const std::vector<observation>& all) {
  const auto n = static_cast<index_t>(all.size());
  std::vector<double> factor(n * n);
  std::vector<double> v(n);
  for (index_t i = 0; i < n; ++i) {
    for (index_t j = 0; j <= i; ++j) factor[i * n + j] = i == j ? 1 : model.covariance(all[i], all[j]);
    v[i] = all[i].value;
  }
  int info = 0;
  double log_determinant = 0;
  const auto l = heddle::view(factor.data(), n, n);
  heddle::cholesky(heddle::cpu{}, l, l, heddle::view(&info), heddle::diagonal_shift{model.noise});
  heddle::triangular_solve(heddle::cpu{}, l, heddle::view(v), heddle::view(v));
  heddle::cholesky_log_determinant(heddle::cpu{}, l, heddle::view(&log_determinant));
  return -(std::inner_product(v.begin(), v.end(), v.begin(), 0.0) + log_determinant +
           static_cast<double>(n) * log_two_pi) /
         2;
}

/// A point's term is what it adds to the log-likelihood of its neighbours.
void find_terms(heddle::cpu, const process& model, float* terms) {
  for (index_t i = 0; i < model.count; ++i) {
    std::vector<observation> all(neighbors);
    for (int j = 0; j < neighbors; ++j) all[j] = model.neighbor(i, j);
    const double without = log_likelihood(model, all);
    all.push_back(model.at(i));
    terms[i] = static_cast<float>(log_likelihood(model, all) - without);
  }
}

struct is_earlier {
  __host__ __device__ bool operator()(index_t i, index_t j) const { return j < i; }
};

int main(int argc, char** argv) try {
  int count = 1000;
  double length = 0.3;
  double noise = 0.01;
  example::command_line flags("Works out a Gaussian process's Vecchia likelihood in one fused kernel.");
  flags.add("--points", count, 1, "How many noisy samples of a wave in the unit square to make");
  flags.add("--length", length, "The distance over which the covariance falls by a factor of e");
  flags.add("--noise", noise, "The variance of the noise that the model expects");
  flags.parse(argc, argv);

  example::require_memory(static_cast<double>(count) * 3 * sizeof(float), "the points");
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the same points each time
  std::uniform_real_distribution<float> uniform(0, 1);
  std::vector<float> places;
  std::vector<float> values;
  for (int i = 0; i < count; ++i) {
    places.insert(places.end(), {uniform(random), uniform(random)});
    values.push_back(sinf(9 * places.end()[-2]) * cosf(6 * places.back()) + (uniform(random) - 0.5F) / 3);
  }
  const process on_host{
      count, places.data(), values.data(), nullptr, static_cast<float>(1 / length), static_cast<float>(noise)};

  std::printf("points: %d\n", count);
  example::run_on_best_device(flags.force_cpu(), [&](auto on) {
    const example::array own_places(on, places);
    const example::array own_values(on, values);
    const example::array<float> distances(on, index_t{count} * neighbors);
    const example::array<int> earlier(on, index_t{count} * neighbors);
    const example::array<float> terms(on, count);
    const auto points = heddle::view(own_places.data(), count, std::integral_constant<index_t, 2>{});
    heddle::nearest_neighbors(on, points, points, heddle::view(distances.data(), count, neighbors),
                              heddle::view(earlier.data(), count, neighbors), heddle::where{is_earlier{}});
    find_terms(on, {count, own_places.data(), own_values.data(), earlier.data(), on_host.inverse_length, on_host.noise},
               terms.data());
    const std::vector<float> all = terms.to_host(on);
    const double total = std::accumulate(all.begin(), all.end(), 0.0);
    if (!std::isfinite(total)) throw std::runtime_error("a covariance is singular in float: give a larger --noise");
    std::printf("log-likelihood: %.4f\n", total);
  });

  if (count <= 1000) {
    std::vector<observation> all(count);
    for (int i = 0; i < count; ++i) all[i] = on_host.at(i);
    std::printf("exact log-likelihood: %.4f\n", log_likelihood(on_host, all));
  }
} catch (const std::exception& error) {
  return example::report(error);
}
