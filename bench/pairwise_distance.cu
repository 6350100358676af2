#include <algorithm>
#include <cmath>
#include <heddle/pairwise_distance.cuh>
#include <type_traits>

#include "peers/peers.hpp"
#include "support/points.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using distance_tiles = tile_list<tile<32, 256>, tile<64, 256>, tile<64, 128>, tile<32, 128>>;

enum class against { itself, another };

/// The relative error allowed in a distance of type T. In half it is a unit in the last place.
template <class T>
constexpr double distance_tolerance = 1e-5;
template <>
constexpr double distance_tolerance<__half> = 0x1p-10;
template <>
constexpr double distance_tolerance<double> = 1e-12;

/// All distances from each of `batch` sets of points to itself, or to another set of the same size.
template <class Metric, class T = float>
struct distance_problem : problem {
  static constexpr bool is_manhattan = std::is_same_v<Metric, heddle::manhattan>;

  distance_problem(index_t batch, index_t points, index_t dimensions, against other, cloud shape = {})
      : problem(concatenate(type_name<T>, " ", batch > 1 ? concatenate(batch, "x") : "", points, "x", dimensions,
                            other == against::another ? " against another" : "",
                            is_manhattan ? "; manhattan" : "; euclidean", shape.description)),
        batch(batch),
        points(points),
        dimensions(dimensions),
        p(*this, batch * points, dimensions, shape),
        q(other == against::itself ? p : point_set<T>(*this, batch * points, dimensions, shape)) {}

  /// A single set, whose leading size is its number of points.
  distance_problem(index_t points, index_t dimensions, against other, cloud shape = {})
      : distance_problem(1, points, dimensions, other, shape) {}

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    heddle::pairwise_distance(on, heddle::view(p.data(), batch, points, dimensions),
                              heddle::view(q.data(), batch, points, dimensions), heddle::view(d, batch, points, points),
                              Metric{}, options...);
  }

  expectation reference(index_t position) const {
    const index_t from = position / points;
    const index_t to = from - from % points + position % points;
    const double distance = reference_distance<Metric>(p[from], q[to]);
    return {position, distance, distance_tolerance<T> * distance};
  }

  index_t batch;
  index_t points;
  index_t dimensions;
  point_set<T> p;
  point_set<T> q;
  // A sample costs a pass over two points, so long ones get fewer.
  T* d = add_sampled_output<T>(
      batch * points * points, [this](index_t position) { return reference(position); },
      /*samples=*/std::min<index_t>(16384, (index_t{1} << 27) / dimensions));
};

/// The Euclidean distances from one set to another, and then the gradient of the first set.
struct distance_gradient_problem : problem {
  distance_gradient_problem(index_t points, index_t dimensions)
      : problem(concatenate("float ", points, "x", dimensions, " against another; forward and the gradient of p")),
        points(points),
        dimensions(dimensions) {}

  void run(heddle::gpu on) const {
    const auto these = heddle::view(p.data, points, dimensions);
    const auto those = heddle::view(q.data, points, dimensions);
    const auto distances = heddle::view(d, points, points);
    heddle::pairwise_distance(on, these, those, distances);
    heddle::pairwise_distance_backward(on, these, those, distances, heddle::view(dd.data, points, points),
                                       heddle::view(dp, points, dimensions), heddle::not_wanted);
  }

  double gap(index_t i, index_t j, index_t k) const { return p[i * dimensions + k] - q[j * dimensions + k]; }

  double distance(index_t i, index_t j) const {
    double sum = 0;
    for (index_t k = 0; k < dimensions; ++k) sum += gap(i, j, k) * gap(i, j, k);
    return std::sqrt(sum);
  }

  expectation gradient(index_t position) const {
    const index_t i = position / dimensions;
    double sum = 0;
    for (index_t j = 0; j < points; ++j) sum += dd[i * points + j] * gap(i, j, position % dimensions) / distance(i, j);
    return near(position, sum, 1e-4);
  }

  index_t points;
  index_t dimensions;
  input<float> p = add_random<float>(points * dimensions);
  input<float> q = add_random<float>(points * dimensions);
  input<float> dd = add_random<float>(points * points);
  float* d = add_sampled_output<float>(
      points * points, [this](index_t at) { return near(at, distance(at / points, at % points), 1e-5); });
  float* dp = add_sampled_output<float>(
      points * dimensions, [this](index_t position) { return gradient(position); }, /*samples=*/128);
};

template <class Metric, class... Shape>
auto add_distances(suite& all, const std::string& name, Shape... shape) {
  workload<distance_problem<Metric>> row(all, "pairwise_distance/" + name, shape...);
  row.add_tiles(distance_tiles{}, [](int /*rows*/, int /*columns*/) { return true; });
  return row;
}

/// Euclidean distances between two sets, with no peer and no sweep of tiles.
template <class T, class... Shape>
void add_plain(suite& all, const std::string& name, Shape... shape) {
  const workload<distance_problem<heddle::euclidean, T>> row(all, "pairwise_distance/" + name, shape...,
                                                             against::another);
}

/// A thread per distance is a fair peer only in few dimensions, where the points need no reuse.
call thrust_peer(const distance_problem<heddle::euclidean>& data) {
  return peers::thrust_distances_3d(data.p.data(), data.d, data.batch, data.points);
}

/// Tensor cores beside an expansion that does not guard against cancellation.
void add_wide(suite& all, const std::string& name, const cloud& shape) {
  using wide_problem = distance_problem<heddle::euclidean>;
  const workload<wide_problem> row(all, "pairwise_distance/" + name, leading{16384, 2}, 128, against::another, shape);
  row.add("cublas", [](const wide_problem& data) {
    call expansion = peers::cublas_distances(data.p.data(), data.q.data(), data.d, data.points, data.dimensions);
    expansion.may_be_inexact = true;
    return expansion;
  });
}

}  // namespace

void add_pairwise_distance(suite& all) {
  add_distances<heddle::euclidean>(all, "tiny", leading{8}, 512, 3, against::itself).add("thrust", thrust_peer);
  add_distances<heddle::euclidean>(all, "odd", leading{64}, 2047, 3, against::itself).add("thrust", thrust_peer);
  add_distances<heddle::euclidean>(all, "large", leading{16384, 2}, 3, against::itself).add("thrust", thrust_peer);
  add_wide(all, "d128", {});
  add_wide(all, "d128_far", {arrangement::box, 1, 1, "; 1000 from the origin", 1000});
  add_wide(all, "d128_clusters", {arrangement::corners, 0.01f, 64, "; 64 tight clusters"});
  add_wide(all, "d128_few_clusters", {arrangement::corners, 0.01f, 32, "; 32 tight clusters"});
  add_wide(all, "d128_duplicates", {arrangement::corners, 0, 4, "; 4 distinct points"});
  add_plain<double>(all, "d128_double", leading{8192, 2}, 128);
  add_plain<__half>(all, "d768_half", leading{12000, 2}, 768);
  add_plain<float>(all, "small_sets", leading{index_t{1} << 18}, 16, 3);
  add_plain<float>(all, "row_wise", leading{index_t{1} << 20}, 1, 128);
  add_plain<float>(all, "long", leading{64}, index_t{1} << 20);
  add_distances<heddle::manhattan>(all, "manhattan", leading{8192, 2}, 64, against::another);
  const workload<distance_gradient_problem> wide(all, "pairwise_distance/backward", leading{4096, 2}, 128);
  const workload<distance_gradient_problem> narrow(all, "pairwise_distance/backward_3d", leading{8192, 2}, 3);
}

}  // namespace bench
