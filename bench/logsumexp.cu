#include <cmath>
#include <heddle/logsumexp.cuh>

#include "peers/peers.hpp"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using logsumexp_tiles = tile_list<tile<1, 4>, tile<8, 4>, tile<32, 4>, tile<32, 8>, tile<256, 8>>;

/// Reduces one axis of a matrix.
struct logsumexp_problem : problem {
  logsumexp_problem(index_t rows, index_t columns, int axis)
      : problem(concatenate("float ", rows, "x", columns, "; axis ", axis)), rows(rows), columns(columns), axis(axis) {}

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    heddle::logsumexp(on, heddle::view(x.data, rows, columns), heddle::view(y, results), axis, options...);
  }

  expectation reference(index_t line) const {
    const auto term = [&](index_t i) { return std::exp(x[axis == 0 ? i * columns + line : line * columns + i]); };
    return near(line, std::log(repeating::sum(axis == 0 ? rows : columns, term)), 1e-5);
  }

  index_t rows;
  index_t columns;
  int axis;
  index_t results = axis == 0 ? columns : rows;
  input<float, repeating> x = add_input<float>(rows * columns, repeating{{fresh_bits(), -4, 4}});
  float* y = add_sampled_output<float>(results, [this](index_t line) { return reference(line); });
};

void add_axis_logsumexp(suite& all, const std::string& name, index_t rows, index_t columns, int axis) {
  const workload<logsumexp_problem> row(all, "logsumexp/" + name, leading{rows}, columns, axis);
  if (axis == 0) return;  // the tiles and CUB's segments are for contiguous rows
  row.add_tiles(logsumexp_tiles{}, [&](int lanes, int loads) {
    const index_t per_pass = 4 * lanes * loads;
    return per_pass <= 2 * columns && (lanes > 32 || columns <= 4 * per_pass);
  });
  row.add("cub", [](const logsumexp_problem& data) {
    return peers::cub_logsumexp(data.x.data, data.y, data.rows, data.columns);
  });
}

}  // namespace

void add_logsumexp(suite& all) {
  add_axis_logsumexp(all, "narrow", 8388608, 16, 1);
  add_axis_logsumexp(all, "medium", 131072, 1000, 1);
  add_axis_logsumexp(all, "wide", 1024, 131072, 1);
  add_axis_logsumexp(all, "few", 4, 33554432, 1);
  add_axis_logsumexp(all, "columns", 131072, 1000, 0);
}

}  // namespace bench
