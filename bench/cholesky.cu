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
}

}  // namespace bench
