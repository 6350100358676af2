#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <heddle/spmm.cuh>
#include <iostream>

#include "peers/peers.hpp"
#include "support/graph_problem.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using spmm_tiles = tile_list<tile<1024, 16>, tile<1024, 32>, tile<1024, 64>, tile<1024, 128>,  //
                             tile<2048, 16>, tile<2048, 32>, tile<2048, 64>, tile<2048, 128>>;

/// Makes a graph, given the leading size.
using graph_source = std::function<graph(index_t)>;

/// At least 1, so that no edge drops out of the check for pointing to a node with an empty row.
struct node_degree {
  const int* offsets;

  __device__ int operator()(index_t node) const { return max(1, offsets[node + 1] - offsets[node]); }
};

struct normalised_value {
  row_finder row_of;
  const int* columns;
  const float* degrees;

  __device__ double operator()(index_t edge) const {
    return rsqrt(double{degrees[row_of(edge)]} * degrees[columns[edge]]);
  }
};

/// Asks for gcn_norm in place of the stored values.
struct from_degrees {};

/// Multiplies a graph by its nodes' features. The stored values are those of gcn_norm, so one answer checks both.
template <class T>
struct spmm_problem : graph_problem {
  /// A peer may round the parts of a split row to bf16 before it adds them.
  static constexpr double tolerance = std::is_same_v<T, bf16> ? 0x1p-7 : float_sum_tolerance;

  spmm_problem(index_t size, const graph_source& source, index_t features)
      : graph_problem(source(size), concatenate(features, " ", type_name<T>, features == 1 ? " feature" : " features")),
        features(features) {}

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    multiply(on, heddle::edge_values{heddle::view(values, edges)}, options...);
  }

  void run(heddle::gpu on, from_degrees) const { multiply(on, heddle::gcn_norm{heddle::view(degrees.get(), nodes)}); }

  template <class... Options>
  void multiply(heddle::gpu on, Options... options) const {
    heddle::spmm(on, adjacency(columns), heddle::view(x.data, nodes, features), heddle::view(y, nodes, features),
                 options...);
  }

  expectation reference(index_t position) const {
    const std::vector<int> neighbours = download_row(columns, position / features);
    const std::vector<T> weights = download_row(values, position / features);
    const auto term = [&](index_t i) {
      return static_cast<double>(weights[i]) * x[neighbours[i] * features + position % features];
    };
    return sum_of_terms(position, neighbours.size(), term, tolerance);
  }

  index_t features;
  const int* columns = add_columns();
  device_array<float> degrees = generate<float>(nodes, node_degree{offsets});
  const T* values = add_array(generate<T>(edges, normalised_value{{offsets, nodes}, columns, degrees.get()}), edges);
  input<T> x = add_random<T>(nodes * features);
  T* y = add_node_output<T>(features, [this](index_t position) { return reference(position); });
};

template <class T = float>
void add_product(suite& all, const std::string& name, const graph_source& source, index_t size, index_t features) {
  const workload<spmm_problem<T>> row(all, "spmm/" + name, leading{size}, source, features);
  if constexpr (std::is_same_v<T, float>) {
    if (features >= 80) row.add_heddle("heddle_gcn_norm", from_degrees{});
    row.add_tiles(spmm_tiles{},
                  [&](int items, int slice) { return items < size && slice < 2 * features && features <= 8 * slice; });
  }
  for (const int algorithm : {1, 2, 3}) {
    row.add(concatenate("cusparse_alg", algorithm), [algorithm](const spmm_problem<T>& data) {
      const peers::square_csr<T> matrix{data.nodes, data.edges, data.offsets, data.columns, data.values};
      return peers::cusparse_spmm(matrix, data.x.data, data.y, data.features, algorithm);
    });
  }
}

graph_source drawn(graph_kind kind, index_t draws_per_node) {
  return [=](index_t nodes) { return random_graph(kind, nodes, draws_per_node); };
}

/// A graph from a file has one size, whatever the scale.
void add_real_graph([[maybe_unused]] suite& all, const std::filesystem::path& file) {
  const std::string name = file.stem().string();
#ifdef HEDDLE_BENCH_READS_GRAPHS
  const char* directory = std::getenv("HEDDLE_DATA_DIR");
  const std::filesystem::path path = directory == nullptr ? "" : directory / ("graphs" / file);
  if (std::filesystem::exists(path)) {
    add_product(all, name, [path](index_t) { return read_graph(path); }, 1, 64);
  } else {
    std::cerr << "spmm/" << name << " is left out: there is no $HEDDLE_DATA_DIR/graphs/" << file.string() << '\n';
  }
#else
  std::cerr << "spmm/" << name << " is left out: reading graphs takes zlib, ICU, libcsv and Abseil\n";
#endif
}

}  // namespace

void add_spmm(suite& all) {
  add_product(all, "tiny", drawn(graph_kind::uniform, 16), 640, 80);
  add_product(all, "uniform", drawn(graph_kind::uniform, 16), 1 << 20, 80);
  add_product(all, "rmat17_f16", drawn(graph_kind::rmat, 16), 1 << 17, 16);
  add_product(all, "rmat17_f128", drawn(graph_kind::rmat, 16), 1 << 17, 128);
  add_product(all, "rmat18_dense", drawn(graph_kind::rmat, 256), 1 << 18, 128);
  add_product(all, "rmat21_f1", drawn(graph_kind::rmat, 32), 1 << 21, 1);
  add_product(all, "rmat21_f47", drawn(graph_kind::rmat, 32), 1 << 21, 47);
  add_product(all, "rmat21_f64", drawn(graph_kind::rmat, 32), 1 << 21, 64);
  add_product<bf16>(all, "rmat21_f64_bf16", drawn(graph_kind::rmat, 32), 1 << 21, 64);
  add_product(all, "rmat21_f256", drawn(graph_kind::rmat, 32), 1 << 21, 256);
  add_product(all, "star", star_graph, 1 << 22, 32);
  for (const char* file : {"karate.mtx", "jagmesh7.mtx", "wiki-Vote.txt", "cora_adj.mtx"}) add_real_graph(all, file);
}

}  // namespace bench
