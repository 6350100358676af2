#include <cmath>
#include <heddle/radius_neighbors.cuh>
#include <string>
#include <vector>

#include "support/points.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr double cutoff = 5;
constexpr double density = 0.1;  // of water's atoms, in a cubic ångström

struct space {
  arrangement kind;
  const char* description;
  double side = 0;  ///< of the periodic cube, over that of the points' own; 0 for open space
};

/// The sum of the columns of each row, which does not depend on their order.
struct column_sum {
  const int* offsets;
  const int* columns;

  __device__ double operator()(index_t row) const {
    double sum = 0;
    for (int edge = offsets[row]; edge < offsets[row + 1]; ++edge) sum += columns[edge];
    return sum;
  }
};

/// The other points within the cutoff of each. The cloud grows with their number, so that its density stays.
template <bool HasGeometry>
struct radius_problem : problem {
  radius_problem(index_t points, const space& where)
      : problem(concatenate(points, " float points; ", where.description, "; cutoff ", cutoff)),
        p(*this, points, 3, cloud_of(points, where.kind)),
        side(where.side > 0 ? where.side * 2 * cloud_of(points, where.kind).spread : INFINITY) {}

  void run(heddle::gpu on) const {
    if constexpr (HasGeometry) {
      search(on, heddle::view(columns, edges), heddle::edge_displacements{heddle::view(displacements, edges, 3)},
             heddle::edge_shifts{heddle::view(shifts, edges, 3)});
    } else {
      search(on, heddle::view(columns, edges));
    }
  }

  void summarize() const override { tabulate(sums, p.size(), column_sum{offsets, columns}); }

  template <class Columns, class... Options>
  void search(heddle::gpu on, Columns to, Options... options) const {
    heddle::radius_neighbors(on, p.view(), p.view(), cutoff, heddle::csr{heddle::view(offsets, p.size() + 1), to},
                             heddle::orthorhombic_box(side, side, side), heddle::exclude_self, options...);
  }

  static cloud cloud_of(index_t points, arrangement kind) {
    const double volume = static_cast<double>(points) / density;
    double spread = std::cbrt(volume) / 2;
    if (kind == arrangement::sphere) spread = std::sqrt(volume / (4 * cutoff / 3) / (4 * M_PI));  // as many neighbours
    if (kind == arrangement::plummer) spread = std::cbrt(volume / 22.7);  // about as many, on average
    return {kind, static_cast<float>(spread)};
  }

  index_t count_edges() const {
    search(heddle::gpu{}, heddle::not_wanted);
    return download(offsets + p.size(), 1)[0];
  }

  /// A pair that rounding could put on either side of the cutoff widens its row's tolerance.
  std::vector<expectation> reference() const {
    const std::vector<float> all = download(p.data(), 3 * p.size());
    return parallel_map(sample_positions(p.size(), 64), [&](index_t i) {
      expectation sum{i, 0, 0};
      for (index_t j = 0; j < p.size(); ++j) {
        double squares = 0;
        for (int k = 0; k < 3; ++k) {
          const double gap = std::abs(static_cast<double>(all[3 * j + k]) - all[3 * i + k]);
          squares += std::pow(std::min(gap, side - gap), 2);
        }
        if (j != i && squares <= cutoff * cutoff) sum.value += static_cast<double>(j);
        if (std::abs(squares - cutoff * cutoff) < 1e-3) sum.tolerance += static_cast<double>(j);
      }
      return sum;
    });
  }

  point_set<float> p;
  double side;
  int* offsets = add_array(allocate<int>(p.size() + 1), p.size() + 1);
  index_t edges = count_edges();
  int* columns = add_array(allocate<int>(edges), edges);
  index_t vectors = HasGeometry ? 3 * edges : 0;
  float* displacements = add_array(allocate<float>(vectors), vectors);
  int* shifts = add_array(allocate<int>(vectors), vectors);
  double* sums = add_summary(p.size(), reference());
};

}  // namespace

void add_radius_neighbors(suite& all) {
  constexpr leading points{1 << 20};
  const auto add = [&](const std::string& name, const space& where) {
    const workload<radius_problem<false>> row(all, "radius_neighbors/" + name, points, where);
  };
  add("water", {arrangement::box, "0.1 in each unit of a periodic cube", 1});
  const workload<radius_problem<true>> geometry(all, "radius_neighbors/water_vectors", points,
                                                space{arrangement::box, "the same, with displacements and shifts", 1});
  add("plummer", {arrangement::plummer, "a Plummer sphere"});
  add("surface", {arrangement::sphere, "on a sphere"});
  add("outlier", {arrangement::outlier, "a cube and a far outlier"});
  add("void", {arrangement::box, "a cube in a periodic box of 10^6 times its side", 1e6});
}

}  // namespace bench
