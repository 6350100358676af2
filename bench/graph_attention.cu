// Attention over a graph, whole and as three steps that each have random inputs of their own.
#include <cmath>
#include <heddle/edge_softmax.cuh>
#include <heddle/graph_attention.cuh>
#include <heddle/sddmm.cuh>
#include <heddle/spmm.cuh>

#include "support/graph_problem.cuh"
#include "support/transposed_graph.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr index_t heads = 8;
constexpr index_t features = 16;
constexpr index_t width = heads * features;

struct attention_problem : graph_problem {
  explicit attention_problem(index_t size, const char* remark = "")
      : graph_problem(random_graph(graph_kind::rmat, size, 16), concatenate(heads, " heads of ", features, remark)) {}

  template <class T>
  auto per_node(T* data) const {
    return heddle::view(data, nodes, heads, features);
  }

  template <class T>
  auto per_edge(T* data) const {
    return heddle::view(data, edges, heads);
  }
};

struct sddmm_problem : attention_problem {
  using attention_problem::attention_problem;

  void run(heddle::gpu on) const {
    heddle::sddmm(on, adjacency(columns), per_node(p.data), per_node(q.data), per_edge(scores));
  }

  expectation reference(index_t position) const {
    const index_t edge = position / heads;
    const index_t head_start = position % heads * features;
    const index_t in_p = row_of(edge) * width + head_start;
    const index_t in_q = download(columns + edge, 1).front() * width + head_start;
    return sum_of_terms(position, features, [&](index_t i) { return p[in_p + i] * q[in_q + i]; });
  }

  const int* columns = add_columns();
  input<float> p = add_random<float>(nodes * width);
  input<float> q = add_random<float>(nodes * width);
  float* scores = add_sampled_output<float>(edges * heads, [this](index_t position) { return reference(position); });
};

struct edge_softmax_problem : attention_problem {
  using attention_problem::attention_problem;

  void run(heddle::gpu on) const {
    heddle::edge_softmax(on, heddle::view(offsets, nodes + 1), per_edge(scores.data), per_edge(y));
  }

  expectation reference(index_t position) const {
    const index_t row = row_of(position / heads);
    double sum = 0;
    for (index_t edge = host_offsets[row]; edge < host_offsets[row + 1]; ++edge) {
      sum += std::exp(scores[edge * heads + position % heads]);
    }
    const double share = std::exp(scores[position]) / sum;
    return {position, share, 1e-5 * share};
  }

  input<float> scores = add_random<float>(edges * heads, -4, 4);
  float* y = add_sampled_output<float>(edges * heads, [this](index_t position) { return reference(position); });
};

struct spmm_heads_problem : attention_problem {
  using attention_problem::attention_problem;

  void run(heddle::gpu on) const {
    heddle::spmm(on, adjacency(columns), per_node(x.data), per_node(y), heddle::edge_values{per_edge(weights.data)});
  }

  expectation reference(index_t position) const {
    const index_t row = position / width;
    const index_t head = position % width / features;
    const std::vector<int> neighbours = download_row(columns, row);
    return sum_of_terms(position, neighbours.size(), [&](index_t i) {
      return weights[(host_offsets[row] + i) * heads + head] * x[neighbours[i] * width + position % width];
    });
  }

  const int* columns = add_columns();
  input<float> weights = add_random<float>(edges * heads);
  input<float> x = add_random<float>(nodes * width);
  float* y = add_node_output<float>(width, [this](index_t position) { return reference(position); });
};

enum class score_kind : std::uint8_t { dot, gat, gatv2 };

/// The inputs of a fused call, and its weights in double.
template <score_kind Kind>
struct scored_problem : attention_problem {
  using attention_problem::attention_problem;
  static constexpr index_t score_features = Kind == score_kind::gat ? 1 : features;

  template <class T>
  auto per_head(T* data) const {
    return heddle::view(data, nodes, heads);
  }

  template <class T>
  auto scored(T* data) const {
    if constexpr (Kind == score_kind::gat) {
      return per_head(data);
    } else {
      return per_node(data);
    }
  }

  auto score_option() const {
    if constexpr (Kind == score_kind::dot) {
      return heddle::dot_product_score{0.25};
    } else if constexpr (Kind == score_kind::gat) {
      return heddle::gat_score{0.25};
    } else {
      return heddle::gatv2_score{heddle::view(weights.data, heads, features), 0.25};
    }
  }

  void attend(heddle::gpu on, float* y, float* logsumexp) const {
    heddle::graph_attention(on, adjacency(columns), scored(p.data), scored(q.data), per_node(v.data), per_node(y),
                            score_option(), heddle::score_logsumexp{per_head(logsumexp)});
  }

  struct term_and_slope {
    double term, by_p;
  };

  term_and_slope term_at(index_t row, index_t column, index_t head, index_t feature) const {
    const double own = p[(row * heads + head) * score_features + feature];
    const double other = q[(column * heads + head) * score_features + feature];
    if (Kind == score_kind::dot) return {own * other / 4, other / 4};
    const double slope =
        (own + other > 0 ? 1 : 0.25) * (Kind == score_kind::gatv2 ? weights[head * features + feature] : 1);
    return {slope * (own + other), slope};
  }

  std::vector<double> weights_of(index_t row, const std::vector<int>& neighbours, index_t head) const {
    std::vector<double> powers;
    double total = 0;
    for (const int column : neighbours) {
      double score = 0;
      for (index_t f = 0; f < score_features; ++f) score += term_at(row, column, head, f).term;
      total += powers.emplace_back(std::exp(score));
    }
    for (double& each : powers) each /= total;
    return powers;
  }

  const int* columns = add_columns();
  input<float> p = add_random<float>(nodes * heads * score_features);
  input<float> q = add_random<float>(nodes * heads * score_features);
  input<float> v = add_random<float>(nodes * width);
  input<float> weights = add_random<float>(width);
  float* logsumexp = add_array(allocate<float>(nodes * heads), nodes* heads);
};

template <score_kind Kind>
struct fused_problem : scored_problem<Kind> {
  using scored_problem<Kind>::scored_problem;

  void run(heddle::gpu on) const { this->attend(on, y, this->logsumexp); }

  expectation reference(index_t position) const {
    const std::vector<int> neighbours = this->download_row(this->columns, position / width);
    const std::vector<double> shares = this->weights_of(position / width, neighbours, position % width / features);
    return sum_of_terms(position, shares.size(),
                        [&](index_t i) { return shares[i] * this->v[neighbours[i] * width + position % width]; });
  }

  float* y = this->template add_node_output<float>(width, [this](index_t position) { return reference(position); });
};

template <score_kind Kind>
struct fused_gradient_problem : scored_problem<Kind> {
  static constexpr index_t score_width = heads * scored_problem<Kind>::score_features;

  fused_gradient_problem(index_t size, const char* remark) : scored_problem<Kind>(size, remark) {
    this->attend({}, dv, this->logsumexp);
  }

  void run(heddle::gpu on) const {
    heddle::graph_attention_backward(on, this->adjacency(this->columns), this->scored(this->p.data),
                                     this->scored(this->q.data), this->per_node(this->v.data),
                                     this->per_head(this->logsumexp), this->per_node(dy.data), this->scored(dp),
                                     this->scored(dq), this->per_node(dv), this->score_option(), transpose.option());
  }

  expectation expected_dp(index_t position) const {
    const index_t row = position / score_width;
    const index_t head = position % score_width / this->score_features;
    const std::vector<int> neighbours = this->download_row(this->columns, row);
    const std::vector<double> shares = this->weights_of(row, neighbours, head);
    std::vector<double> slopes(shares.size());
    double mean = 0;
    for (std::size_t i = 0; i < shares.size(); ++i) {
      for (index_t k = head * features; k < (head + 1) * features; ++k)
        slopes[i] += dy[row * width + k] * this->v[neighbours[i] * width + k];
      mean += shares[i] * slopes[i];
    }
    double sum = 0;
    for (std::size_t i = 0; i < shares.size(); ++i) {
      sum += shares[i] * (slopes[i] - mean) *
             this->term_at(row, neighbours[i], head, position % this->score_features).by_p;
    }
    return near(position, sum, float_sum_tolerance);
  }

  expectation expected_dv(index_t position) const {
    const std::vector<index_t> incoming = transpose.edges_to(position / width);
    return sum_of_terms(position, incoming.size(), [&](index_t i) {
      const index_t row = this->row_of(incoming[i]);
      const auto shares = this->weights_of(row, this->download_row(this->columns, row), position % width / features);
      return shares[incoming[i] - this->host_offsets[row]] * dy[row * width + position % width];
    });
  }

  transposed_graph transpose{*this};
  input<float> dy = this->template add_random<float>(this->nodes * width);
  float* dp =
      this->template add_node_output<float>(score_width, [this](index_t position) { return expected_dp(position); });
  float* dq = this->add_array(allocate<float>(this->nodes * score_width), this->nodes* score_width);
  float* dv = this->template add_sampled_output<float>(
      this->nodes * width, [this](index_t position) { return expected_dv(position); }, 32);
};

}  // namespace

void add_graph_attention(suite& all) {
  constexpr leading nodes{1 << 20};
  const workload<sddmm_problem> scores(all, "sddmm/rmat20_h8", nodes);
  const workload<edge_softmax_problem> weights(all, "edge_softmax/rmat20_h8", nodes);
  const workload<spmm_heads_problem> sums(all, "spmm/rmat20_h8", nodes);
  const std::string name = "graph_attention/rmat20_h8";
  const workload<fused_problem<score_kind::dot>> dot(all, name, nodes, "; dot products");
  const workload<fused_problem<score_kind::gat>> gat(all, name + "_additive", nodes, "; GAT's scores");
  const workload<fused_problem<score_kind::gatv2>> gatv2(all, name + "_v2", nodes, "; GATv2's scores");
  const workload<fused_gradient_problem<score_kind::dot>> of_dot(all, name + "_backward", nodes,
                                                                 "; dot products; gradients");
  const workload<fused_gradient_problem<score_kind::gat>> of_gat(all, name + "_additive_backward", nodes,
                                                                 "; GAT's scores; gradients");
}

}  // namespace bench
