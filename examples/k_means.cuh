// k-means: nearest_neighbors gives each point to a centre, and scatter_add sums each centre's points.
#pragma once

#include <numeric>
#include <random>

#include <heddle/pairwise_distance.cuh>
#include <heddle/scatter_add.cuh>

#include "support/clusters.hpp"
#include "support/device.cuh"
#include "support/progress.hpp"

namespace example {

/// The points in an executor's memory, and the steps of a run. The centres are few, and live on the host.
template <class Executor>
class k_means_steps {
 public:
  k_means_steps(Executor on, const matrix& data, int count)
      : on_(on),
        data_(data),
        count_(count),
        points_(on, data.values),
        ones_(on, std::vector<double>(data.rows, 1)),
        distances_(on, data.rows),
        labels_(on, data.rows),
        centres_(on, count * data.columns),
        sums_(on, count * data.columns),
        sizes_(on, count) {}

  /// k-means++: draws each centre from the points, with odds that grow with the distance from the centres so far.
  matrix draw_centres(std::mt19937& random) const {
    matrix centres(count_, data_.columns);
    std::vector<double> odds(data_.rows, std::numeric_limits<double>::infinity());
    std::int64_t drawn = std::uniform_int_distribution<std::int64_t>(0, data_.rows - 1)(random);
    for (int cluster = 0;; ++cluster) {
      std::copy_n(&data_.values[drawn * data_.columns], data_.columns, &centres(cluster, 0));
      if (cluster + 1 == count_) return centres;
      find_nearest(points_.data() + drawn * data_.columns, 1);
      const std::vector<double> newest = distances_.to_host(on_);
      for (std::int64_t i = 0; i < data_.rows; ++i) odds[i] = std::min(odds[i], newest[i]);
      const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
      if (total == 0 || !std::isfinite(total))
        throw std::runtime_error("the differences are too large or too small to square");
      drawn = std::discrete_distribution<std::int64_t>(odds.begin(), odds.end())(random);
    }
  }

  /// One step of Lloyd's algorithm. A centre with no points stays where it is.
  matrix move_centres(matrix centres) const {
    assign(centres);
    const std::vector<double> sums = sum_by_label(points_, data_.columns, sums_);
    const std::vector<double> sizes = sum_by_label(ones_, 1, sizes_);
    for (std::size_t at = 0; at < sums.size(); ++at) {
      if (const double size = sizes[at / data_.columns]; size > 0) centres.values[at] = sums[at] / size;
    }
    return centres;
  }

  clusters clusters_around(const matrix& centres) const {
    assign(centres);
    const std::vector<double> squares = distances_.to_host(on_);
    const double inertia = std::accumulate(squares.begin(), squares.end(), 0.0);
    if (!std::isfinite(inertia)) throw std::runtime_error("the values are too large to square");
    return {centres, labels_.to_host(on_), inertia / static_cast<double>(data_.rows)};
  }

 private:
  void find_nearest(const double* centres, heddle::index_t count) const {
    heddle::nearest_neighbors(on_, heddle::view(points_, data_.rows, data_.columns),
                              heddle::view(centres, count, data_.columns), heddle::view(distances_, data_.rows, 1),
                              heddle::view(labels_, data_.rows, 1), heddle::squared_euclidean{});
  }

  void assign(const matrix& centres) const {
    centres_.assign(on_, centres.values);
    find_nearest(centres_.data(), count_);
  }

  std::vector<double> sum_by_label(const array<double>& rows, heddle::index_t width, const array<double>& sums) const {
    sums.assign(on_, std::vector<double>(sums.size()));
    heddle::scatter_add(on_, heddle::view(rows, data_.rows, width), heddle::view(labels_),
                        heddle::view(sums, count_, width), /*axis=*/0);
    return sums.to_host(on_);
  }

  Executor on_;
  const matrix& data_;
  int count_;
  array<double> points_, ones_, distances_;
  array<int> labels_;
  array<double> centres_, sums_, sizes_;
};

/// The tightest of several runs, each of at most 100 steps. The points must pass require_clusterable.
template <class Executor>
clusters k_means(Executor on, const matrix& points, int count, int seed, progress& pace, int runs = 10) {
  const k_means_steps<Executor> steps(on, points, count);
  std::mt19937 random(seed);
  clusters best;
  for (int run = 1; run <= runs; ++run) {
    matrix centres = steps.draw_centres(random);
    for (int step = 1; step <= 100; ++step) {
      const matrix before = std::exchange(centres, steps.move_centres(centres));
      if (pace.is_due()) std::fprintf(stderr, "k-means run %d of %d, step %d\n", run, runs, step);
      if (centres.values == before.values) break;  // the sums have a fixed order, so equal labels give equal bits
    }
    clusters found = steps.clusters_around(centres);
    if (run == 1 || found.variance < best.variance) best = std::move(found);
  }
  return best;
}

}  // namespace example
