#include <cmath>
#include <heddle/cholesky.cuh>
#include <limits>

#include "peers/peers.hpp"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using cholesky_tiles = tile_list<tile<8, 1>, tile<8, 4>, tile<16, 4>, tile<16, 8>, tile<16, 16>,  //
                                 tile<32, 8>, tile<32, 16>, tile<32, 32>>;

/// Symmetric matrices whose diagonals dominate, which makes them positive definite.
struct positive_definite {
  uniform entries;
  index_t order;

  __host__ __device__ float operator()(index_t position) const {
    const index_t within = position % (order * order);
    const index_t row = within / order;
    const index_t column = within % order;
    const float entry = entries(column <= row ? position : position - within + column * order + row);
    return row == column ? entry + static_cast<float>(order + 1) : entry;
  }
};

template <class T>
struct cholesky_problem : problem {
  cholesky_problem(index_t batch, index_t order)
      : problem(concatenate(type_name<T>, " ", batch, "x", order, "x", order)), batch(batch), order(order) {}

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    heddle::cholesky(on, heddle::view(a.data, batch, order, order), heddle::view(l, batch, order, order),
                     heddle::view(info, batch), options...);
  }

  expectation reference(index_t position) const {
    const index_t within = position % (order * order);
    std::vector<double> factor(order * order);
    for (index_t i = 0; i <= within / order; ++i) {
      for (index_t j = 0; j <= i; ++j) {
        double rest = a[position - within + i * order + j];
        for (index_t k = 0; k < j; ++k) rest -= factor[i * order + k] * factor[j * order + k];
        factor[i * order + j] = i == j ? std::sqrt(rest) : rest / factor[j * order + j];
      }
    }
    return near(position, factor[within], 64 * std::numeric_limits<T>::epsilon());
  }

  index_t batch;
  index_t order;
  input<T, positive_definite> a = add_input<T>(batch * order * order, positive_definite{{fresh_bits(), -1, 1}, order});
  T* l = add_sampled_output<T>(batch * order * order, [this](index_t position) { return reference(position); });
  int* info = add_sampled_output<int>(batch, [](index_t position) { return near(position, 0, 0); });
};

template <class T>
void add_factorization(suite& all, const std::string& name, index_t batch, index_t order) {
  const workload<cholesky_problem<T>> row(all, "cholesky/" + name, leading{batch}, order);
  row.add_tiles(cholesky_tiles{}, [&](int padded_order, int /*threads*/) { return padded_order == order; });
  row.add("cusolver", [](const cholesky_problem<T>& data) {
    return peers::cusolver_cholesky(data.a.data, data.l, data.info, data.batch, data.order);
  });
}

/// Lower triangles near the identity.
struct near_identity {
  uniform entries;
  index_t order;

  __host__ __device__ float operator()(index_t position) const {
    const index_t row = position / order % order;
    if (position % order > row) return 0;
    return static_cast<float>(position % order == row) + entries(position) / static_cast<float>(order);
  }
};

/// A problem that starts from so many factors.
struct factor_problem : problem {
  factor_problem(const std::string& rest, index_t factors, index_t order)
      : problem(concatenate("float ", factors, "x", order, "x", order, "; ", rest)), factors(factors), order(order) {}

  auto square(const float* data) const { return heddle::view(data, factors, order, order); }
  double entry(index_t matrix, index_t i, index_t j) const { return l[(matrix * order + i) * order + j]; }

  void substitute(index_t matrix, std::vector<double>& x, bool is_transposed) const {
    for (index_t step = 0; step < order; ++step) {
      const index_t i = is_transposed ? order - 1 - step : step;
      for (index_t j = is_transposed ? i + 1 : 0; j < (is_transposed ? order : i); ++j) {
        x[i] -= (is_transposed ? entry(matrix, j, i) : entry(matrix, i, j)) * x[j];
      }
      x[i] /= entry(matrix, i, i);
    }
  }

  std::vector<double> unit_vector(index_t i) const {
    std::vector<double> x(order);
    x[i] = 1;
    return x;
  }

  index_t factors;
  index_t order;
  input<float, near_identity> l =
      add_input<float>(factors * order * order, near_identity{{fresh_bits(), -1, 1}, order});
};

struct solve_problem : factor_problem {
  solve_problem(index_t batch, index_t order, index_t sides, bool is_shared)
      : factor_problem(concatenate(batch, "x", sides, " right-hand sides"), is_shared ? 1 : batch, order),
        batch(batch),
        sides(sides) {}

  void run(heddle::gpu on) const {
    heddle::cholesky_solve(
        on, heddle::strided_view(l.data, {batch, order, order}, {factors > 1 ? order * order : 0, order, 1}),
        heddle::view(b.data, batch, order, sides), heddle::view(x, batch, order, sides));
  }

  expectation reference(index_t position) const {
    const index_t matrix = position / sides / order;
    std::vector<double> column(order);
    for (index_t i = 0; i < order; ++i) column[i] = b[(matrix * order + i) * sides + position % sides];
    for (const bool is_transposed : {false, true}) substitute(matrix % factors, column, is_transposed);
    return near(position, column[position / sides % order], 1e-5);
  }

  index_t batch;
  index_t sides;
  input<float> b = add_random<float>(batch * order * sides);
  float* x = add_sampled_output<float>(batch * order * sides, [this](index_t position) { return reference(position); });
};

struct inverse_problem : factor_problem {
  inverse_problem(index_t batch, index_t order) : factor_problem("cholesky_inverse", batch, order) {}

  void run(heddle::gpu on) const {
    heddle::cholesky_inverse(on, square(l.data), heddle::view(inverse, factors, order, order));
  }

  float* inverse = add_sampled_output<float>(factors * order * order, [this](index_t position) {
    std::vector<double> column = unit_vector(position % order);
    for (const bool is_transposed : {false, true}) substitute(position / order / order, column, is_transposed);
    return near(position, column[position / order % order], 1e-5);
  });
};

struct backward_problem : factor_problem {
  backward_problem(index_t batch, index_t order) : factor_problem("cholesky_backward", batch, order) {}

  void run(heddle::gpu on) const {
    heddle::cholesky_backward(on, square(l.data), square(dl.data), heddle::view(da, factors, order, order));
  }

  /// With u and v the columns i and j of L^-1, entry (i, j) is u^T S v, where S has the lower triangle of L^T dL.
  expectation reference(index_t position) const {
    const index_t matrix = position / order / order;
    const index_t i = position / order % order;
    const index_t j = position % order;
    std::vector<double> u = unit_vector(i);
    std::vector<double> v = unit_vector(j);
    substitute(matrix, u, false);
    substitute(matrix, v, false);
    double sum = 0;
    for (index_t at = 0; at < order * order && j <= i; ++at) {
      const index_t row = std::max(at / order, at % order);
      const index_t column = std::min(at / order, at % order);
      for (index_t k = row; k < order; ++k) {
        sum += u[at / order] * v[at % order] * entry(matrix, k, row) * dl[(matrix * order + k) * order + column];
      }
    }
    return near(position, i == j ? sum / 2 : sum, 1e-5);
  }

  input<float> dl = add_random<float>(factors * order * order);
  float* da =
      add_sampled_output<float>(factors * order * order, [this](index_t position) { return reference(position); });
};

void add_solve(suite& all, const std::string& name, index_t batch, index_t order, index_t sides,
               bool is_shared = false) {
  const workload<solve_problem> row(all, "cholesky/solve_" + name, leading{batch}, order, sides, is_shared);
}

}  // namespace

void add_cholesky(suite& all) {
  add_factorization<float>(all, "4", 4194304, 4);
  add_factorization<float>(all, "8", 1048576, 8);
  add_factorization<float>(all, "16", 262144, 16);
  add_factorization<float>(all, "32", 65536, 32);
  add_factorization<float>(all, "64", 16384, 64);
  add_factorization<float>(all, "128", 4096, 128);
  add_factorization<double>(all, "8_double", 1048576, 8);
  add_factorization<double>(all, "32_double", 65536, 32);
  // Each has as many matrices as the next power of two, so their times compare.
  add_factorization<float>(all, "3", 4194304, 3);
  add_factorization<float>(all, "6", 1048576, 6);
  add_factorization<float>(all, "12", 262144, 12);
  add_factorization<float>(all, "17", 65536, 17);
  add_factorization<float>(all, "33", 16384, 33);
  add_factorization<float>(all, "100", 4096, 100);
  add_factorization<float>(all, "65", 10000, 65);
  add_factorization<float>(all, "129", 2000, 129);
  add_factorization<float>(all, "200", 1000, 200);
  add_solve(all, "33", 61624, 33, 1);
  add_solve(all, "64", 16384, 64, 1);
  add_solve(all, "64_square", 16384, 64, 64);
  add_solve(all, "shared", 1 << 18, 64, 1, true);
  const workload<inverse_problem> inverse(all, "cholesky/inverse_64", leading{16384}, 64);
  const workload<backward_problem> backward(all, "cholesky/backward_32", leading{65536}, 32);
}

}  // namespace bench
