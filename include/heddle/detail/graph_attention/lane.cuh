#pragma once

#include <heddle/detail/graph_attention/problem.cuh>

namespace heddle::detail {

/// A lane holds as many features as make a packet of accumulators.
template <class Inputs>
inline constexpr int attention_items = packet_size<typename Inputs::real>;

/// In place of a head_lane, for an operand with one number for each head. All of a head's lanes hold it.
class scalar_lane {
 public:
  using slice = thread::feature_slice<1, true>;
  template <class T>
  using reader = slice::reader<T>;

  template <class Lane>
  HEDDLE_DEVICE explicit scalar_lane(const Lane& of_values)
      : head_(static_cast<unsigned>(of_values.head())), leads_(of_values.leads()) {}

  static HEDDLE_DEVICE slice part_of(index_t /*features*/) { return {1, 0, 1}; }

  template <class T>
  [[nodiscard]] HEDDLE_DEVICE reader<T> reader_of(const head_set<const T>& rows) const {
    return {part_of(1), rows.of_head(head_)};
  }

  template <class T, class Real>
  HEDDLE_DEVICE void store(const head_set<T>& to, index_t row, const Real (&values)[1]) const {
    if (leads_ && to.first.data != nullptr) to(row, head_, 0) = convert<T>(values[0]);
  }

  template <class Edge, class Visit>
  HEDDLE_DEVICE void for_each_place(const slice& /*part*/, const Edge& at, Visit visit) const {
    visit(0, edge_place{at.row, at.column, at.edge, head_, 0});
  }

  template <class Real, class Edge, class A, class B, class Term>
  [[nodiscard]] HEDDLE_DEVICE Real sum_of(const slice& /*part*/, const Edge& at, const A& a, const B& b,
                                          const Term& term) const {
    if (!at.is_good()) return 0;
    return term(convert<Real>(a[0]), convert<Real>(b[0]), edge_place{at.row, at.column, at.edge, head_, 0});
  }

  /// There is nothing to add.
  template <class... Any>
  static HEDDLE_DEVICE void add_other_chunks(const Any&... /*any*/) {}
  template <class Sums>
  static HEDDLE_DEVICE void add_lanes(const Sums& /*sums*/) {}

 private:
  unsigned head_;
  bool leads_;
};

/// What the three passes share: one lane's part of the scores of a batch of edges.
template <class Inputs, bool Packed>
class attention_lane {
 public:
  using real = typename Inputs::real;
  static constexpr int items = attention_items<Inputs>;
  static constexpr bool is_scalar = Inputs::is_scalar;
  static constexpr int score_items = is_scalar ? 1 : items;
  using value_lane = head_lane<items, Packed>;
  using score_lane = std::conditional_t<is_scalar, scalar_lane, value_lane>;

  const Inputs& in;
  value_lane of_values;
  score_lane of_scores;
  typename score_lane::template reader<typename Inputs::score_element> p, q;
  typename value_lane::template reader<typename Inputs::element> v;

  HEDDLE_DEVICE attention_lane(const Inputs& inputs, const head_layout& layout,
                               const thread::feature_slice<1, false>& own)
      : in(inputs),
        of_values(layout, own),
        of_scores(of_values),
        p(of_scores.reader_of(in.p)),
        q(of_scores.reader_of(in.q)),
        v(of_values.reader_of(in.v)) {}

  [[nodiscard]] HEDDLE_DEVICE index_t head() const { return of_values.head(); }

  /// This lane's part of an edge's sum of terms.
  template <class Edge, class Features, class Others>
  [[nodiscard]] HEDDLE_DEVICE real terms_of(const Edge& at, const Features& of_p, const Others& of_q) const {
    return of_scores.template sum_of<real>(of_scores.part_of(in.p.features()), at, of_p, of_q, in.term);
  }

  /// Calls visit(i, p, q, place) for this lane's features of an edge's score.
  template <class Edge, class Features, class Others, class Visit>
  HEDDLE_DEVICE void for_each_term(const Edge& at, const Features& of_p, const Others& of_q, Visit visit) const {
    of_scores.for_each_place(of_scores.part_of(in.p.features()), at, [&](int i, const edge_place& place) {
      visit(i, convert<real>(of_p[i]), convert<real>(of_q[i]), place);
    });
  }

  /// Each edge's bias, as stored.
  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto biases(const Batch& edges) const {
    cuda::std::array<typename Inputs::bias_element, Batch::size> all{};
    if (in.bias.data == nullptr) return all;
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) {
      if (edges[e].is_good()) all[e] = in.bias(edges[e].edge, head());
    }
    return all;
  }

  /// What dropout multiplies each edge's weight by.
  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto dropout_factors(const Batch& edges) const {
    cuda::std::array<real, Batch::size> all;
#pragma unroll
    for (real& each : all) each = 1;
    if (in.dropout.threshold == 0) return all;
    const std::uint64_t seed = in.dropout.seed();
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) all[e] = in.dropout.factor(seed, edges[e].edge * in.v.heads + head());
    return all;
  }

  /// From a whole sum of terms. It is -inf for an edge that is bad data, or padding.
  template <class Edge>
  [[nodiscard]] HEDDLE_DEVICE real score_of(const Edge& at, real sum, typename Inputs::bias_element bias) const {
    return at.is_good() ? sum * in.scale + convert<real>(bias) : -infinity<real>;
  }
};

}  // namespace heddle::detail
