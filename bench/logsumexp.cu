#include <cmath>
#include <heddle/logsumexp.cuh>

#include "peers/peers.hpp"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using logsumexp_tiles = tile_list<tile<1, 4>, tile<8, 4>, tile<32, 4>, tile<32, 8>, tile<256, 8>>;

/// Random values that repeat after a prime number of them, so that the host can sum a line of any length quickly.
struct repeating {
  static constexpr index_t period = 4093;
  uniform values;

  __host__ __device__ float operator()(index_t i) const { return values(i % period); }
};

/// Reduces one axis of a matrix, or with Normalizes takes the softmax along it.
template <class T, bool Normalizes = false>
struct logsumexp_problem : problem {
  logsumexp_problem(index_t rows, index_t columns, int axis)
      : problem(concatenate(type_name<T>, " ", rows, "x", columns, "; axis ", axis)),
        rows(rows),
        columns(columns),
        axis(axis) {}

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    if constexpr (Normalizes) {
      heddle::softmax(on, heddle::view(x.data, rows, columns), heddle::view(y, rows, columns), axis);
    } else {
      heddle::logsumexp(on, heddle::view(x.data, rows, columns), heddle::view(y, results), axis, options...);
    }
  }

  double sum_of(index_t line) const {
    const index_t length = axis == 0 ? rows : columns;
    double sum = 0;
    for (index_t i = 0; i < std::min(length, repeating::period); ++i) {
      const index_t times = (length - 1 - i) / repeating::period + 1;
      sum += static_cast<double>(times) * std::exp(x[axis == 0 ? i * columns + line : line * columns + i]);
    }
    return sum;
  }

  expectation reference(index_t position) const {
    constexpr double tolerance = sizeof(T) == 4 ? 1e-5 : 0x1p-8 + 1e-5;
    if (!Normalizes) return near(position, std::log(sum_of(position)), tolerance);
    const double share = std::exp(x[position]) / sum_of(axis == 0 ? position % columns : position / columns);
    return {position, share, tolerance * share};
  }

  index_t rows;
  index_t columns;
  int axis;
  index_t results = axis == 0 ? columns : rows;
  input<T, repeating> x = add_input<T>(rows * columns, repeating{{fresh_bits(), -4, 4}});
  T* y = add_sampled_output<T>(Normalizes ? rows * columns : results,
                               [this](index_t position) { return reference(position); });
};

void add_axis_logsumexp(suite& all, const std::string& name, index_t rows, index_t columns, int axis) {
  const workload<logsumexp_problem<float>> row(all, "logsumexp/" + name, leading{rows}, columns, axis);
  if (axis == 0) return;  // the tiles and CUB's segments are for contiguous rows
  row.add_tiles(logsumexp_tiles{}, [&](int lanes, int loads) {
    const index_t per_pass = 4 * lanes * loads;
    return per_pass <= 2 * columns && (lanes > 32 || columns <= 4 * per_pass);
  });
  row.add("cub", [](const logsumexp_problem<float>& data) {
    return peers::cub_logsumexp(data.x.data, data.y, data.rows, data.columns);
  });
}

void add_softmax(suite& all, const std::string& name, index_t rows, index_t columns, int axis) {
  const workload<logsumexp_problem<float, true>> row(all, "softmax/" + name, leading{rows}, columns, axis);
}

}  // namespace

void add_logsumexp(suite& all) {
  add_axis_logsumexp(all, "narrow", 8388608, 16, 1);
  add_axis_logsumexp(all, "medium", 131072, 1000, 1);
  add_axis_logsumexp(all, "wide", 1024, 131072, 1);
  add_axis_logsumexp(all, "few", 4, 33554432, 1);
  add_axis_logsumexp(all, "columns", 131072, 1000, 0);
  add_softmax(all, "narrow", 4194304, 16, 1);
  add_softmax(all, "medium", 65536, 1001, 1);
  add_softmax(all, "wide", 1336, 50257, 1);
  add_softmax(all, "columns", 65536, 1000, 0);
}

}  // namespace bench
