#pragma once

#include <heddle/detail/graph_attention/lane.cuh>
#include <heddle/thread/softmax.cuh>

namespace heddle::detail {

/// An online softmax over each row's edges, as in FlashAttention. A lane's state has its features of the result.
template <class Problem, bool Packed, class Lane = attention_lane<decltype(Problem::in), Packed>>
class attention_fold : public thread::edge_fold<thread::softmax_state<typename Lane::real, Lane::items>> {
  using real = typename Lane::real;

 public:
  using state = thread::softmax_state<real, Lane::items>;
  static constexpr bool is_cooperative = !Lane::is_scalar;
  static constexpr int in_flight = Packed && sizeof(real) == 4 ? 4 : 2;
  static constexpr int blocks_per_sm = Lane::is_scalar && sizeof(real) == 4 ? 3 : 2;

  HEDDLE_DEVICE attention_fold(const with_layout<Problem>& given, const thread::feature_slice<1, false>& own)
      : problem_(given.problem), lane_(problem_.in, given.layout, own) {}

  [[nodiscard]] HEDDLE_DEVICE state combine(state a, const state& b) const {
    a.merge(b);
    return a;
  }

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    real sums[Batch::size] = {};
    lane_.of_scores.add_other_chunks(sums, edges, problem_.in.p, problem_.in.q, problem_.in.term);
    const auto loaded = edges.template load<false>(
        [&](const auto& at) { return operands(lane_.q(at.column), lane_.v(at.column), lane_.p(at.row)); });
    const auto biases = lane_.biases(edges);
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) sums[e] += lane_.terms_of(edges[e], loaded[e].p, loaded[e].q);
    lane_.of_scores.add_lanes(sums);
    const auto factors = lane_.dropout_factors(edges);
    cuda::std::array<weighted<decltype(loaded[0].v)>, Batch::size> all;
#pragma unroll
    for (int e = 0; e < Batch::size; ++e)
      all[e] = {lane_.score_of(edges[e], sums[e], biases[e]), factors[e], loaded[e].v};
    return all;
  }

  template <class Term, class Edge>
  HEDDLE_DEVICE void add(state (&row)[1], const Term& term, const Edge& /*at*/) const {
    row[0].push(term.score, term);
  }

  HEDDLE_DEVICE void finish(index_t row, const state (&all)[1], index_t /*count*/) const {
    real values[Lane::items];
#pragma unroll
    for (int i = 0; i < Lane::items; ++i) values[i] = all[0].mean(i);
    lane_.of_values.store(problem_.y, row, values);
    if (problem_.logsumexp.data != nullptr && lane_.of_values.leads()) {
      problem_.logsumexp(row, lane_.head()) = all[0].scores.logsumexp();
    }
  }

 private:
  template <class Scored, class Values>
  struct loaded_edge {
    Scored q;
    Values v;
    Scored p;
  };

  template <class Scored, class Values>
  static HEDDLE_DEVICE loaded_edge<Scored, Values> operands(const Scored& q, const Values& v, const Scored& p) {
    return {q, v, p};
  }

  template <class Values>
  struct weighted {
    real score, factor;
    Values values;

    HEDDLE_DEVICE real operator[](int i) const { return factor * convert<real>(values[i]); }
  };

  const Problem& problem_;
  Lane lane_;
};

}  // namespace heddle::detail
