// Layouts and graphs that minibatches bring, and the other kinds of message.
#include <heddle/csr_format.cuh>
#include <heddle/spmm.cuh>

#include "support/graph_problem.cuh"
#include "support/transposed_graph.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

struct random_column {
  random_bits bits;
  index_t nodes;

  __device__ index_t operator()(index_t edge) const { return bits.below(nodes, edge); }
};

/// The first `busy` rows share the edges evenly, and the others are empty. `unused` edges lie on either side.
graph busy_rows(index_t nodes, index_t busy, index_t edges, index_t unused = 0) {
  std::vector<int> offsets(nodes + 1);
  for (index_t row = 0; row <= nodes; ++row)
    offsets[row] = static_cast<int>(unused + std::min(row, busy) * edges / busy);
  const std::string among = unused > 0 ? concatenate(" among ", edges + 2 * unused) : "";
  return {concatenate(edges, " edges", among, " in ", busy, " of ", nodes, " rows"), nodes, edges + 2 * unused,
          upload(offsets), generate<int>(edges + 2 * unused, random_column{{1000}, nodes})};
}

enum class message : std::uint8_t { scaled, column_major, filtered };

template <message Kind>
struct message_problem : graph_problem {
  static constexpr index_t features = 64;
  static constexpr index_t value_width = Kind == message::filtered ? features : 1;

  message_problem(index_t size, const std::function<graph(index_t)>& source, const char* remark = "")
      : graph_problem(source(size), concatenate(features, " float features", remark)) {}

  template <class T>
  auto per_node(T* data) const {
    constexpr bool is_row_major = Kind != message::column_major;
    return heddle::strided_view(data, {nodes, features}, {is_row_major ? features : 1, is_row_major ? 1 : nodes});
  }

  index_t place_of(index_t node, index_t feature) const {
    return Kind == message::column_major ? feature * nodes + node : node * features + feature;
  }

  void run(heddle::gpu on) const {
    if constexpr (Kind == message::filtered) {
      heddle::spmm(on, adjacency(columns), per_node(x.data), per_node(y),
                   heddle::edge_values{heddle::view(values.data, edges, features)});
    } else {
      heddle::spmm(on, adjacency(columns), per_node(x.data), per_node(y),
                   heddle::edge_values{heddle::view(values.data, edges)});
    }
  }

  /// Every other sample is of the first row, which is never empty.
  std::vector<expectation> expectations() const {
    return parallel_map(sample_positions(nodes * features, 32), [&](index_t sample) {
      const index_t row = sample % 2 == 0 ? 0 : sample / features;
      const index_t feature = sample % features;
      const std::vector<int> neighbours = download_row(columns, row);
      return sum_of_terms(place_of(row, feature), neighbours.size(), [&](index_t i) {
        return values[(host_offsets[row] + i) * value_width + feature % value_width] *
               x[place_of(neighbours[i], feature)];
      });
    });
  }

  const int* columns = add_columns();
  input<float> values = add_random<float>(edges * value_width);
  input<float> x = add_random<float>(nodes * features);
  float* y = add_output<float>(nodes * features, expectations());
};

/// Each feature of a row was won by one of its edges, at random.
struct random_winner {
  random_bits bits;
  const int* offsets;
  index_t features;

  __host__ __device__ index_t operator()(index_t at) const {
    const index_t first = offsets[at / features];
    const index_t count = offsets[at / features + 1] - first;
    return count > 0 ? first + bits.below(count, at) : -1;
  }
};

struct max_gradient_problem : graph_problem {
  static constexpr index_t features = 64;

  explicit max_gradient_problem(index_t size)
      : graph_problem(random_graph(graph_kind::uniform, size, 16), "64 float features; the gradient of a maximum") {}

  void run(heddle::gpu on) const {
    const auto per_node = [&](auto* data) { return heddle::view(data, nodes, features); };
    heddle::spmm_backward(on, adjacency(pattern.columns.get()), per_node(dy.data), per_node(dy.data), per_node(dx),
                          heddle::not_wanted, heddle::reduce{heddle::maximum{}},
                          heddle::winning_edges{per_node(winners)}, transpose.option());
  }

  expectation reference(index_t position) const {
    const random_winner winner_at{bits, host_offsets.data(), features};
    const std::vector<index_t> incoming = transpose.edges_to(position / features);
    return sum_of_terms(position, incoming.size(), [&](index_t i) {
      const index_t at = row_of(incoming[i]) * features + position % features;
      return winner_at(at) == incoming[i] ? dy[at] : 0;
    });
  }

  transposed_graph transpose{*this};
  random_bits bits = fresh_bits();
  const int* winners =
      add_array(generate<int>(nodes * features, random_winner{bits, offsets, features}), nodes* features);
  input<float> dy = add_random<float>(nodes * features);
  float* dx = add_sampled_output<float>(nodes * features, [this](index_t position) { return reference(position); });
};

/// All edges lead to one column, or to random ones.
struct degree_problem : graph_problem {
  degree_problem(index_t size, bool has_one_column)
      : graph_problem(busy_rows(size, size, 16 * size), has_one_column ? "one column" : "random columns"),
        columns(has_one_column ? add_array(generate<int>(edges, random_column{{0}, 1}), edges) : add_columns()) {}

  void run(heddle::gpu on) const {
    heddle::count_degrees(on, adjacency(columns), heddle::view(of_rows.get(), nodes), heddle::view(of_columns, nodes));
  }

  std::vector<expectation> expectations() const {
    const std::vector<int> all = download(columns, edges);
    return {{all.front(), static_cast<double>(std::count(all.begin(), all.end(), all.front())), 0}};
  }

  const int* columns;
  device_array<int> of_rows = allocate<int>(nodes);
  int* of_columns = add_output<int>(nodes, expectations());
};

void add_scaled(suite& all, const std::string& name, index_t size, const std::function<graph(index_t)>& source) {
  const workload<message_problem<message::scaled>> row(all, "spmm/" + name, leading{size}, source);
}

}  // namespace

void add_spmm_shapes(suite& all) {
  const auto even = [](index_t nodes) { return random_graph(graph_kind::uniform, nodes, 16); };
  add_scaled(all, "row_major", 1 << 18, even);
  const workload<message_problem<message::column_major>> transposed(all, "spmm/column_major", leading{1 << 18}, even,
                                                                    "; column-major");
  const workload<message_problem<message::filtered>> filtered(all, "spmm/filters", leading{1 << 18}, even,
                                                              "; a value for each");
  add_scaled(all, "row_slice", 4096,
             [](index_t rows) { return busy_rows(rows, rows, 16 * rows, (1 << 25) - 8 * rows); });
  add_scaled(all, "row_slice_copy", 4096, [](index_t rows) { return busy_rows(rows, rows, 16 * rows); });
  add_scaled(all, "one_row", 1 << 18, [](index_t nodes) { return busy_rows(nodes, 1, 16 * nodes); });
  for (const index_t edges : {16384, 16385}) {
    add_scaled(all, concatenate("even_", edges), edges,
               [](index_t all_edges) { return busy_rows(1024, 1024, all_edges); });
    add_scaled(all, concatenate("hub_", edges), edges, [](index_t all_edges) { return busy_rows(1024, 1, all_edges); });
    add_scaled(all, concatenate("mostly_empty_", edges), edges,
               [](index_t all_edges) { return busy_rows(1 << 18, 512, all_edges); });
  }
  const workload<max_gradient_problem> gradient(all, "spmm/max_backward", leading{100000});
  const workload<degree_problem> spread(all, "count_degrees/uniform", leading{1 << 20}, false);
  const workload<degree_problem> shared(all, "count_degrees/one_column", leading{1 << 20}, true);
}

}  // namespace bench
