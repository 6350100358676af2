#pragma once

#include <algorithm>
#include <cmath>

#include <heddle/detail/graph_attention/backward.cuh>
#include <heddle/thread/softmax.cuh>

namespace heddle::detail {

/// Rounded as on the GPU, so that a score meets its own logsumexp there.
template <class Inputs>
double score_on_host(const Inputs& in, const edge_place& at) {
  using real = typename Inputs::real;
  if (at.column < 0 || at.row < 0) return -infinity<double>;
  const double bias = in.bias.data != nullptr ? convert<double>(in.bias(at.edge, at.head)) : 0;
  return static_cast<real>(sum_on_host<real>(in.p, in.q, at, in.term) * in.scale + bias);
}

template <class Inputs>
double dropout_on_host(const Inputs& in, const edge_place& at) {
  return in.dropout.factor(in.dropout.seed(), at.edge * in.v.heads + at.head);
}

template <class T>
void store_on_host(const head_set<T>& to, index_t row, index_t head, const double* values) {
  if (to.first.data == nullptr) return;
  for (index_t f = 0; f < to.features(); ++f) to(row, head, f) = convert<T>(values[f]);
}

template <class Graph, class Inputs, class Y>
void run_attention(cpu_context& call, const Graph& graph, const attention_problem<Inputs, Y>& problem) {
  const Inputs& in = problem.in;
  const auto sums = call.scratch<double>(in.v.features());
  for (index_t job = 0; job < graph.rows.size() * in.v.heads && call.ok(); ++job) {
    const index_t row = job / in.v.heads;
    const index_t head = job % in.v.heads;
    thread::softmax_state<double> state;
    for_each_edge_on_host(
        graph, row, [&](index_t column, index_t edge) { state.push(score_on_host(in, {row, column, edge, head, 0})); });
    std::fill_n(sums.get(), in.v.features(), 0.);
    for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
      const edge_place at{row, column, edge, head, 0};
      const double score = score_on_host(in, at);
      if (score == -infinity<double>) return;
      const double weight = state.softmax(score) * dropout_on_host(in, at);
      for (index_t f = 0; f < in.v.features(); ++f) sums[f] += weight * convert<double>(in.v(column, head, f));
    });
    store_on_host(problem.y, row, head, sums.get());
    if (problem.logsumexp.data != nullptr)
      problem.logsumexp(row, head) = static_cast<typename Inputs::real>(state.logsumexp());
  }
}

/// The two passes of backward.cuh.
template <class Problem>
class host_attention_gradients {
  using real = typename Problem::real;

 public:
  host_attention_gradients(cpu_context& call, const Problem& problem)
      : problem_(problem),
        summaries_(call.scratch<row_summary<double>>(problem.dy.rows() * heads())),
        of_scores_(call.scratch<double>(features())),
        of_values_(call.scratch<double>(problem.in.v.features())),
        of_weights_(call.scratch<double>(heads() * features())) {
    if (call.ok()) std::fill_n(of_weights_.get(), heads() * features(), 0.);
  }

  [[nodiscard]] index_t heads() const { return problem_.in.v.heads; }

  template <class Graph>
  void find_row(const Graph& graph, index_t row, index_t head) {
    row_summary<double>& summary = summaries_[row * heads() + head];
    summary = {shift_of<double>(problem_.logsumexp(row, head, 0)), 1, 0, 0};
    double total = 0;
    double slopes = 0;
    for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
      visit_unmasked({row, column, edge, head, 0}, [&](double weight, double slope) {
        total += weight;
        slopes += weight * slope;
      });
    });
    summary.inverse_total = total == 0 ? 0 : 1 / total;
    summary.mean_slope = slopes * summary.inverse_total;
    std::fill_n(of_scores_.get(), features(), 0.);
    for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
      const edge_place at{row, column, edge, head, 0};
      visit_unmasked(at, [&](double weight, double slope) {
        for_each_term(at, [&](real p, real q, const edge_place& place) {
          of_scores_[place.feature] +=
              weight * (slope - summary.mean_slope) * problem_.in.scale * problem_.in.term.gradient(p, q, place).p;
        });
      });
    });
    store_on_host(problem_.dp, row, head, of_scores_.get());
  }

  template <class Graph>
  void find_column(const Graph& transpose, index_t node, index_t head) {
    std::fill_n(of_scores_.get(), features(), 0.);
    std::fill_n(of_values_.get(), problem_.in.v.features(), 0.);
    for_each_edge_on_host(transpose, node, [&](index_t target, index_t edge) {
      const edge_place at{target, node, edge, head, 0};
      double of_score = 0;
      visit_unmasked(at, [&](double weight, double slope) {
        of_score = weight * (slope - summaries_[target * heads() + head].mean_slope);
        add_to_column(at, weight * dropout_on_host(problem_.in, at), of_score);
      });
      if (target >= 0 && problem_.dbias.data != nullptr) {
        problem_.dbias(edge, head) = convert<std::decay_t<decltype(*problem_.dbias.data)>>(of_score);
      }
    });
    store_on_host(problem_.dq, node, head, of_scores_.get());
    store_on_host(problem_.dv, node, head, of_values_.get());
  }

  void store_weight_gradients() const {
    for (index_t i = 0; i < heads() * features(); ++i) {
      problem_.dweights.template write<typename decltype(Problem::in)::element>(i / features(), i % features(),
                                                                                of_weights_[i]);
    }
  }

 private:
  [[nodiscard]] index_t features() const { return problem_.in.p.features(); }

  /// Calls visit(weight, slope) unless the edge is masked or bad data.
  template <class Visit>
  void visit_unmasked(const edge_place& at, Visit visit) const {
    const double score = score_on_host(problem_.in, at);
    if (score == -infinity<double>) return;
    const row_summary<double>& summary = summaries_[at.row * heads() + at.head];
    visit(std::exp(score - summary.shift) * summary.inverse_total,
          dropout_on_host(problem_.in, at) * sum_on_host<real>(problem_.dy, problem_.in.v, at, plain_product{}));
  }

  template <class Visit>
  void for_each_term(edge_place at, Visit visit) const {
    for (at.feature = 0; at.feature < features(); ++at.feature) {
      visit(convert<real>(problem_.in.p(at.row, at.head, at.feature)),
            convert<real>(problem_.in.q(at.column, at.head, at.feature)), at);
    }
  }

  void add_to_column(const edge_place& at, double weight, double of_score) {
    const auto& in = problem_.in;
    for (index_t f = 0; f < in.v.features(); ++f)
      of_values_[f] += weight * convert<double>(problem_.dy(at.row, at.head, f));
    for_each_term(at, [&](real p, real q, const edge_place& place) {
      of_scores_[place.feature] += of_score * in.scale * in.term.gradient(p, q, place).q;
      if constexpr (has_weights<decltype(Problem::in.term)>) {
        of_weights_[at.head * features() + place.feature] += of_score * in.term.unweighted(p, q, place);
      }
    });
  }

  const Problem& problem_;
  std::unique_ptr<row_summary<double>[]> summaries_;
  std::unique_ptr<double[]> of_scores_, of_values_, of_weights_;
};

template <class Graph, class Transpose, class Problem>
void run_attention_backward(cpu_context& call, const Graph& graph, const Transpose& transpose, const Problem& problem) {
  host_attention_gradients<Problem> gradients(call, problem);
  for (index_t head = 0; head < gradients.heads() && call.ok(); ++head) {
    for (index_t row = 0; row < graph.rows.size(); ++row) gradients.find_row(graph, row, head);
    for (index_t node = 0; node < transpose.rows.size() && problem.wants_columns(); ++node) {
      gradients.find_column(transpose, node, head);
    }
  }
  if (call.ok()) gradients.store_weight_gradients();
}

}  // namespace heddle::detail
