#pragma once

#include <heddle/arch/math.cuh>
#include <heddle/detail/graph_attention/lane.cuh>

// An edge's "slope" is the gradient of its softmax weight w: g = dropout * (dy . v). The gradient of its score is
// w (g - the weighted mean of g over the row). A pass over the rows finds that mean and dp, and one over the transpose
// finds the other gradients. Both work the scores out again, so nothing is stored for an edge and no sum needs atomics.

namespace heddle::detail {

/// Numbers that are added up together.
template <class Real, int N>
struct sum_vector {
  Real at[N] = {};

  HEDDLE_DEVICE sum_vector operator+(sum_vector other) const {
#pragma unroll
    for (int i = 0; i < N; ++i) other.at[i] += at[i];
    return other;
  }
};

/// What both passes work out for an edge.
template <class Real, class Scored, class Gradients>
struct edge_slope {
  Real score, dropout, slope;
  Scored p, q;
  Gradients dy;
};

template <class Problem, bool Packed>
class gradient_lane : public attention_lane<decltype(Problem::in), Packed> {
  using base = attention_lane<decltype(Problem::in), Packed>;
  using real = typename base::real;

 public:
  static constexpr int in_flight = Packed && sizeof(real) == 4 ? 4 : 2;

  const Problem& problem;

  HEDDLE_DEVICE gradient_lane(const with_layout<Problem>& given, const thread::feature_slice<1, false>& own)
      : base(given.problem.in, given.layout, own), problem(given.problem), dy_(this->of_values.reader_of(problem.dy)) {}

  /// For edges with the graph's own rows and columns. p_of() gives this lane's part of p for each.
  template <class Batch, class ReadP>
  [[nodiscard]] HEDDLE_DEVICE auto slopes(const Batch& edges, ReadP p_of) const {
    constexpr int n = Batch::size;
    const auto& in = problem.in;
    real sums[n] = {};
    real dots[n] = {};
    this->of_scores.add_other_chunks(sums, edges, in.p, in.q, in.term);
    this->of_values.add_other_chunks(dots, edges, problem.dy, in.v, plain_product{});
    const auto of_values =
        edges.template load<false>([&](const auto& at) { return cuda::std::pair{dy_(at.row), this->v(at.column)}; });
    const auto of_q = edges.template load<false>([&](const auto& at) { return this->q(at.column); });
    const auto of_p = p_of();
    const auto biases = this->biases(edges);
    const auto part = this->of_values.part_of(in.v.features());
#pragma unroll
    for (int e = 0; e < n; ++e) {
      sums[e] += this->terms_of(edges[e], of_p[e], of_q[e]);
      dots[e] += this->of_values.template sum_of<real>(part, edges[e], of_values[e].first, of_values[e].second,
                                                       plain_product{});
    }
    this->of_scores.add_lanes(sums);
    this->of_values.add_lanes(dots);
    const auto factors = this->dropout_factors(edges);
    cuda::std::array<edge_slope<real, std::decay_t<decltype(of_q[0])>, decltype(of_values[0].first)>, n> all;
#pragma unroll
    for (int e = 0; e < n; ++e) {
      all[e] = {this->score_of(edges[e], sums[e], biases[e]),
                factors[e],
                factors[e] * dots[e],
                of_p[e],
                of_q[e],
                of_values[e].first};
    }
    return all;
  }

 private:
  typename base::value_lane::template reader<typename Problem::gradient_element> dy_;
};

/// Where a row's sums lie in its state. The weights are normalised again, since a large logsumexp has lost their total.
template <int ScoreItems>
struct row_sums {
  static constexpr int total = 0, slopes = 1, with_slopes = 2, without_slopes = 2 + ScoreItems;
  static constexpr int size = 2 + 2 * ScoreItems;
};

/// Subtracting -inf would turn a row whose scores are all -inf into NaN.
template <class Real>
HEDDLE_HOST_DEVICE Real shift_of(Real logsumexp) {
  return logsumexp == -infinity<Real> ? Real{0} : logsumexp;
}

template <class Problem, bool Packed, class Lane = gradient_lane<Problem, Packed>,
          class Sums = row_sums<Lane::score_items>>
class row_gradient_fold : public thread::edge_fold<sum_vector<typename Problem::real, Sums::size>> {
  using real = typename Problem::real;

 public:
  using state = sum_vector<real, Sums::size>;
  static constexpr bool is_cooperative = true;
  static constexpr int in_flight = Lane::in_flight;

  HEDDLE_DEVICE row_gradient_fold(const with_layout<Problem>& given, const thread::feature_slice<1, false>& own)
      : lane_(given, own), logsumexp_(scalar_lane(lane_.of_values).reader_of(lane_.problem.logsumexp)) {}

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    const auto shifts = edges.template load<false>([&](const auto& at) { return logsumexp_(at.row)[0]; });
    auto all = lane_.slopes(
        edges, [&] { return edges.template load<false>([&](const auto& at) { return lane_.p(at.row); }); });
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) all[e].score -= shift_of(shifts[e]);
    return all;
  }

  template <class Term, class Edge>
  HEDDLE_DEVICE void add(state (&row)[1], const Term& term, const Edge& at) const {
    if (term.score == -infinity<real>) return;
    real* const sums = row[0].at;
    const real weight = fast_exp(term.score);
    sums[Sums::total] += weight;
    sums[Sums::slopes] += weight * term.slope;
    lane_.for_each_term(at, term.p, term.q, [&](int i, real p, real q, const edge_place& place) {
      const real weighted = weight * lane_.in.term.gradient(p, q, place).p;
      sums[Sums::with_slopes + i] += weighted * term.slope;
      sums[Sums::without_slopes + i] += weighted;
    });
  }

  HEDDLE_DEVICE void finish(index_t row, const state (&all)[1], index_t count) const {
    const Problem& problem = lane_.problem;
    const real* const sums = all[0].at;
    const real inverse_total = sums[Sums::total] == 0 ? real{0} : fast_divide(real{1}, sums[Sums::total]);
    const real mean_slope = sums[Sums::slopes] * inverse_total;
    real dp[Lane::score_items];
#pragma unroll
    for (int i = 0; i < Lane::score_items; ++i) {
      dp[i] =
          (sums[Sums::with_slopes + i] - mean_slope * sums[Sums::without_slopes + i]) * inverse_total * lane_.in.scale;
    }
    lane_.of_scores.store(problem.dp, row, dp);
    if (problem.summaries.first.data == nullptr || !lane_.of_values.leads()) return;
    // An empty row's summary is read only if the transpose is not the graph's.
    problem.summaries(row, lane_.head(), 0) = {count > 0 ? shift_of(logsumexp_(row)[0]) : real{0}, inverse_total,
                                               mean_slope,
                                               Lane::is_scalar && count > 0 ? convert<real>(lane_.p(row)[0]) : real{0}};
  }

 private:
  Lane lane_;
  scalar_lane::reader<real> logsumexp_;
};

/// An edge of the transpose, with the graph's own row and column.
template <class Row>
struct swapped_edge {
  Row row;
  index_t column, edge;

  [[nodiscard]] HEDDLE_DEVICE bool is_good() const { return row >= 0; }
};

template <class Column, class Prepared>
HEDDLE_DEVICE swapped_edge<Column> swapped(const thread::fold_edge<Column, Prepared>& at) {
  return {at.column, at.row, at.edge};
}

template <class Lane, bool HasWeights>
struct column_sums {
  static constexpr int dv = 0, dq = Lane::items, dweights = dq + Lane::score_items;
  static constexpr int size = dweights + (HasWeights ? Lane::score_items : 0);
};

template <class Problem, bool Packed, class Lane = gradient_lane<Problem, Packed>,
          class Sums = column_sums<Lane, has_weights<decltype(Problem::in.term)>>>
class column_gradient_fold : public thread::edge_fold<sum_vector<typename Problem::real, Sums::size>> {
  using real = typename Problem::real;
  static constexpr bool is_weighted = Sums::size > Sums::dweights;

 public:
  using state = sum_vector<real, Sums::size>;
  static constexpr bool is_cooperative = true;
  static constexpr int in_flight = Lane::in_flight;

  HEDDLE_DEVICE column_gradient_fold(const with_layout<Problem>& given, const thread::feature_slice<1, false>& own)
      : lane_(given, own), summaries_(scalar_lane(lane_.of_values).reader_of(lane_.problem.summaries.as_const())) {}

  /// A term's score becomes the weight of dy in dv, and its slope the gradient of its score.
  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& transposed) const {
    thread::edge_batch<decltype(swapped(transposed[0])), Batch::size> edges;
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) edges.edges[e] = swapped(transposed[e]);
    const auto rows = edges.template load<false>([&](const auto& at) { return summaries_(at.row)[0]; });
    auto all = lane_.slopes(edges, [&] {
      if constexpr (Lane::is_scalar) {
        cuda::std::array<decltype(lane_.p(0)), Batch::size> scalars;
#pragma unroll
        for (int e = 0; e < Batch::size; ++e) scalars[e].set(0, convert<decltype(scalars[0][0])>(rows[e].scalar_p));
        return scalars;
      } else {
        return edges.template load<false>([&](const auto& at) { return lane_.p(at.row); });
      }
    });
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) {
      if (all[e].score == -infinity<real>) continue;
      const real weight = fast_exp(all[e].score - rows[e].shift) * rows[e].inverse_total;
      all[e].slope = weight * (all[e].slope - rows[e].mean_slope);
      all[e].score = weight * all[e].dropout;
    }
    return all;
  }

  template <class Term, class Edge>
  HEDDLE_DEVICE void add(state (&column)[1], const Term& term, const Edge& at) const {
    const bool is_masked = term.score == -infinity<real>;
    const auto& dbias = lane_.problem.dbias;
    if (dbias.data != nullptr && at.is_good() && lane_.of_values.leads()) {
      dbias(at.edge, lane_.head()) = convert<std::decay_t<decltype(*dbias.data)>>(is_masked ? real{0} : term.slope);
    }
    if (is_masked) return;
    real* const sums = column[0].at;
#pragma unroll
    for (int i = 0; i < Lane::items; ++i) sums[Sums::dv + i] += term.score * convert<real>(term.dy[i]);
    lane_.for_each_term(swapped(at), term.p, term.q, [&](int i, real p, real q, const edge_place& place) {
      sums[Sums::dq + i] += term.slope * lane_.in.term.gradient(p, q, place).q;
      if constexpr (is_weighted) sums[Sums::dweights + i] += term.slope * lane_.in.term.unweighted(p, q, place);
    });
  }

  HEDDLE_DEVICE void finish(index_t column, const state (&all)[1], index_t /*count*/) const {
    const auto store = [&](const auto& lane, const auto& to, int first, real scale) {
      real values[std::decay_t<decltype(lane)>::slice::items];
#pragma unroll
      for (int i = 0; i < std::decay_t<decltype(lane)>::slice::items; ++i) values[i] = all[0].at[first + i] * scale;
      lane.store(to, column, values);
    };
    store(lane_.of_values, lane_.problem.dv, Sums::dv, 1);
    store(lane_.of_scores, lane_.problem.dq, Sums::dq, lane_.in.scale);
    if constexpr (is_weighted) store(lane_.of_scores, lane_.problem.weight_terms, Sums::dweights, 1);
  }

 private:
  Lane lane_;
  scalar_lane::reader<row_summary<real>> summaries_;
};

}  // namespace heddle::detail
