#include <algorithm>
#include <heddle/nearest_neighbors_backward.cuh>
#include <heddle/pairwise_distance.cuh>
#include <numeric>
#include <type_traits>
#include <vector>

#include "support/points.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

/// The `count` nearest candidates of each query. Both sets are drawn from one cloud.
template <class T, class Metric>
struct neighbor_search : problem {
  static constexpr bool is_cosine = std::is_same_v<Metric, heddle::cosine>;

  neighbor_search(index_t candidates, index_t queries, index_t dimensions, index_t count, cloud shape)
      : problem(concatenate(type_name<T>, " ", queries, "x", dimensions, " against ", candidates, shape.description,
                            is_cosine ? "; cosine; " : "; ", count, " nearest")),
        count(count),
        p(*this, queries, dimensions, shape),
        q(*this, candidates, dimensions, shape) {}

  void search(heddle::gpu on) const {
    heddle::nearest_neighbors(on, p.view(), q.view(), heddle::view(distances, p.size(), count),
                              heddle::view(indices, p.size(), count), Metric{});
  }

  std::vector<expectation> reference(index_t i, std::vector<double> row) const {
    const index_t filled = std::min(count, q.size());
    std::partial_sort(row.begin(), row.begin() + filled, row.end());
    std::vector<expectation> expected(filled);
    for (index_t place = 0; place < filled; ++place) {
      expected[place] = {i * count + place, row[place], 1e-5 * (is_cosine ? 1 : row[place])};
    }
    return expected;
  }

  index_t count;
  point_set<T> p;
  point_set<T> q;
  int* indices = add_array(allocate<int>(p.size() * count), p.size() * count);
  float* distances = add_output<float>(
      p.size() * count, expect_of_rows<Metric>(
                            p, q, [this](index_t i, std::vector<double> row) { return reference(i, std::move(row)); }));
};

template <class T, class Metric>
struct neighbor_problem : neighbor_search<T, Metric> {
  using neighbor_search<T, Metric>::neighbor_search;

  void run(heddle::gpu on) const { this->search(on); }
};

/// Two sets in three dimensions that grow together.
struct cloud_problem : neighbor_problem<float, heddle::euclidean> {
  cloud_problem(index_t points, const cloud& shape) : neighbor_problem(points, points, 3, 16, shape) {}
};

/// A Euclidean search, and then the gradients of both sets. That of the queries is checked.
struct neighbor_gradient_problem : neighbor_search<float, heddle::euclidean> {
  neighbor_gradient_problem(index_t candidates, index_t queries, index_t dimensions, index_t count)
      : neighbor_search(candidates, queries, dimensions, count, {arrangement::box, 1, 1, "; with both gradients"}) {}

  void run(heddle::gpu on) const {
    search(on);
    const auto lists = [&](auto* data) { return heddle::view(data, p.size(), count); };
    heddle::nearest_neighbors_backward(on, p.view(), q.view(), lists(distances), lists(indices), lists(dd.data),
                                       heddle::view(dp, p.size(), p.dimensions()),
                                       heddle::view(dq, q.size(), q.dimensions()));
  }

  std::vector<expectation> gradient(index_t i, const std::vector<double>& row) const {
    const index_t filled = std::min(count, q.size());
    std::vector<index_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + filled, order.end(),
                      [&](index_t a, index_t b) { return row[a] < row[b]; });
    double sum = 0;
    for (index_t place = 0; place < filled; ++place) {
      sum += dd[i * count + place] * (p[i][0] - q[order[place]][0]) / row[order[place]];
    }
    return {near(i * p.dimensions(), sum, 1e-5)};
  }

  input<float> dd = add_random<float>(p.size() * count);
  float* dp = add_output<float>(
      p.size() * p.dimensions(),
      expect_of_rows<heddle::euclidean>(p, q, [this](index_t i, const auto& row) { return gradient(i, row); }));
  float* dq = add_array(allocate<float>(q.size() * q.dimensions()), q.size() * q.dimensions());
};

/// The nearest others within each of many sets of 5 to 29 points, and one of 300.
struct molecule_problem : problem {
  static constexpr index_t count = 8;

  explicit molecule_problem(index_t sets)
      : problem(concatenate(sets, " sets of 5 to 29 float points and one of 300; ", count, " nearest others")),
        starts(draw_starts(sets)),
        p(*this, starts.back(), 3) {}

  void run(heddle::gpu on) const {
    const auto sets = heddle::view(offsets, starts.size());
    heddle::nearest_neighbors(on, p.view(), p.view(), heddle::view(distances, p.size(), count),
                              heddle::view(indices, p.size(), count), heddle::segments{sets, sets},
                              heddle::exclude_self);
  }

  std::vector<int> draw_starts(index_t sets) {
    const random_bits bits = fresh_bits();
    std::vector<int> result{0};
    for (index_t set = 0; set <= sets; ++set) {
      result.push_back(result.back() + (set == sets / 2 ? 300 : 5 + static_cast<int>(bits.below(25, set))));
    }
    return result;
  }

  /// Of one of the first four places, which every set fills.
  expectation reference(index_t position) const {
    const index_t i = position / count;
    const index_t place = position % 4;
    const auto end = std::upper_bound(starts.begin(), starts.end(), i);
    std::vector<double> row;
    for (index_t j = end[-1]; j < *end; ++j) {
      if (j != i) row.push_back(reference_distance<heddle::euclidean>(p[i], p[j]));
    }
    std::sort(row.begin(), row.end());
    return {i * count + place, row[place], 1e-5 * row[place]};
  }

  std::vector<int> starts;
  point_set<float> p;
  const int* offsets = add_array(upload(starts), static_cast<index_t>(starts.size()));
  int* indices = add_array(allocate<int>(p.size() * count), p.size() * count);
  float* distances = add_sampled_output<float>(p.size() * count, [this](index_t at) { return reference(at); });
};

template <class T = float, class Metric = heddle::euclidean>
void add_search(suite& all, const std::string& name, index_t queries, index_t candidates, index_t dimensions,
                index_t count, const cloud& shape = {}) {
  const workload<neighbor_problem<T, Metric>> row(all, "nearest_neighbors/" + name, leading{candidates}, queries,
                                                  dimensions, count, shape);
}

}  // namespace

void add_nearest_neighbors(suite& all) {
  constexpr index_t million = 1000000;
  constexpr cloud trajectory{arrangement::curve, 0.01f, 1, "; in order along a curve"};
  const auto add_million = [&](const std::string& name, const cloud& shape) {
    const workload<cloud_problem> row(all, "nearest_neighbors/" + name, leading{million}, shape);
  };
  add_million("million", {});
  add_million("million_clustered", {arrangement::plummer, 1, 1, "; a Plummer sphere"});
  add_million("million_surface", {arrangement::sphere, 1, 1, "; on a sphere"});
  add_million("million_outlier", {arrangement::outlier, 1, 1, "; an outlier in each set"});
  add_million("million_copies", {arrangement::zeros, 1, 1, "; 2% at the origin"});
  const workload<molecule_problem> molecules(all, "nearest_neighbors/molecules", leading{5000});
  add_search(all, "few", 64, 10 * million, 3, 16);
  add_search(all, "trajectory_3d", 100000, 100000, 3, 16, trajectory);
  add_search(all, "shuffled_3d", 100000, 100000, 3, 16,
             {arrangement::shuffled_curve, trajectory.spread, 1, "; shuffled along a curve"});

  add_search<__half>(all, "centres_half", million, 1024, 128, 1);
  add_search(all, "centres", million, 1024, 128, 1);

  const auto add_d128 = [&](const std::string& name, const cloud& shape) {
    add_search(all, name, 16384, 131072, 128, 16, shape);
  };
  add_d128("d128", {});
  add_d128("d128_clusters", {arrangement::mixture, 0.05f, 32, "; 32 clusters of spread 0.05"});
  add_d128("d128_outlier", {arrangement::outlier, 1, 1, "; an outlier in each set"});
  add_d128("d128_zeros", {arrangement::zeros, 1, 1, "; 2% zero rows"});
  add_d128("d128_trajectory", trajectory);

  add_search<float, heddle::cosine>(all, "d768_clusters", 4096, 16384, 768, 16,
                                    {arrangement::mixture, 0.3f, 1000, "; 1000 clusters of spread 0.3"});
  add_search<float, heddle::cosine>(all, "one_query", 1, index_t{1} << 20, 768, 16);

  const workload<neighbor_gradient_problem> backward(all, "nearest_neighbors/backward", leading{16384}, 16384, 128, 16);
}

}  // namespace bench
