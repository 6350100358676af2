#pragma once

#include <heddle/detail/sparse/problem.cuh>
#include <heddle/thread/edge_fold.cuh>

namespace heddle::detail {

template <class Factors>
inline constexpr bool has_feature_factors = false;
template <class Value>
inline constexpr bool has_feature_factors<feature_factors<Value>> = true;

/// One lane's part of an spmm_problem. A gate is the winning_edges of a forward call, in the gradient of its maximum.
template <class Problem, int Items, bool Packed>
class spmm_fold : public thread::edge_fold<typename Problem::state, Items, Packed> {
  using real = typename Problem::real;
  using slice_type = thread::feature_slice<Items, Packed>;
  template <class T>
  using reader = typename slice_type::template reader<T>;
  static constexpr bool by_feature = has_feature_factors<typename Problem::factors_type>;
  /// With one feature, the thread that stages an edge gathers too, which saves a trip to memory.
  static constexpr bool prepares_terms = Items == 1 && !Problem::has_factors && !Problem::has_gate;
  static constexpr int own_heads = Packed ? 1 : Items;  // a packed slice never straddles two

 public:
  using state = typename Problem::state;
  using prepared = real;
  static constexpr bool reads_rows = false;
  static constexpr bool reads_columns = !prepares_terms;
  static constexpr bool reads_edges = Problem::has_factors || Problem::has_winners || Problem::has_gate;
  static constexpr int in_flight =
      by_feature || Problem::has_gate || (!Packed && (Items > 4 || Problem::has_factors)) ? 4 : 8;
  /// These leave a lane registers for its states and its loads in flight.
  static constexpr int blocks_per_sm = [] {
    if (sizeof(state) > 4 || Problem::has_factors) return 2;
    return Items > 4 || !Packed || Problem::has_epilogue || Problem::has_gate ? 3 : 4;
  }();

  HEDDLE_DEVICE spmm_fold(const Problem& problem, const slice_type& slice)
      : problem_(problem), slice_(slice), x_(slice, problem.x) {
#pragma unroll
    for (int i = 0; i < own_heads; ++i) heads_[i] = problem.heads(slice.has(i) ? slice.feature(i) : 0).quotient;
  }

  [[nodiscard]] HEDDLE_DEVICE state identity() const { return problem_.reducer.identity(); }
  [[nodiscard]] HEDDLE_DEVICE state combine(state a, state b) const { return problem_.reducer.combine(a, b); }

  [[nodiscard]] HEDDLE_DEVICE real prepare(index_t row, index_t column, index_t edge) const {
    const real scale = convert<real>(problem_.scale(row, column, edge));
    return prepares_terms ? scale * convert<real>(problem_.x(column, 0)) : scale;
  }

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    using loaded = term<decltype(x_(edges[0].column)), decltype(factors_of(0))>;
    if constexpr (prepares_terms) {
      return cuda::std::array<loaded, Batch::size>{};
    } else if constexpr (Problem::has_gate) {
      // Most lanes win nothing, and need not read x.
      const reader<std::decay_t<decltype(problem_.gate(0, 0))>> gate(slice_, problem_.gate);
      const auto winners = edges.load([&](const auto& each) { return gate(each.column); });
      cuda::std::array<loaded, Batch::size> all{};
#pragma unroll
      for (int e = 0; e < Batch::size; ++e) {
        using winner = std::decay_t<decltype(winners[e][0])>;
#pragma unroll
        for (int i = 0; i < Items; ++i) all[e].open |= int{winners[e][i] == static_cast<winner>(edges[e].edge)} << i;
        if (!edges[e].is_good()) all[e].open = 0;
        if (all[e].open != 0) all[e] = {x_(edges[e].column), factors_of(edges[e].edge), all[e].open};
      }
      return all;
    } else {
      return edges.load([&](const auto& each) { return loaded{x_(each.column), factors_of(each.edge), 0}; });
    }
  }

  template <class Term, class Edge>
  HEDDLE_DEVICE void add(state (&row)[Items], const Term& loaded, const Edge& each) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      real value = prepares_terms ? real{1} : convert<real>(loaded.features[i]);
      if constexpr (Problem::has_factors) value *= convert<real>(loaded.factors[by_feature ? i : i % own_heads]);
      if (Problem::has_gate && (loaded.open >> i & 1) == 0) continue;
      row[i] = combine(row[i], problem_.reducer.lift(each.prepared * value, each.edge));
    }
  }

  HEDDLE_DEVICE void finish(index_t row, const state (&all)[Items], index_t count) const {
    real values[Items];
#pragma unroll
    for (int i = 0; i < Items; ++i) values[i] = problem_.reducer.finish(all[i], count);
    if constexpr (Problem::has_epilogue) {
      slice_.for_each([&](int i) {
        if constexpr (Problem::rank == 3) {
          const auto [head, feature] = problem_.heads(slice_.feature(i));
          values[i] = convert<real>(problem_.epilogue(row, head, feature, values[i]));
        } else {
          values[i] = convert<real>(problem_.epilogue(row, slice_.feature(i), values[i]));
        }
      });
    }
    slice_.store(problem_.y, row, values);
    if constexpr (Problem::has_winners) {
      slice_.for_each([&](int i) { problem_.winners(row, slice_.feature(i)) = all[i].edge; });
    }
  }

 private:
  template <class Features, class Factors>
  struct term {
    Features features;
    Factors factors;
    int open;  ///< a bit for each item that the gate lets through
  };

  [[nodiscard]] HEDDLE_DEVICE auto factors_of([[maybe_unused]] index_t edge) const {
    if constexpr (by_feature) {
      return reader<typename Problem::factors_type::value>(slice_, problem_.factors.values)(edge);
    } else if constexpr (Problem::has_factors) {
      cuda::std::array<typename Problem::factors_type::value, own_heads> factors;
#pragma unroll
      for (int i = 0; i < own_heads; ++i) factors[i] = problem_.factors.values(edge, heads_[i]);
      return factors;
    } else {
      return absent{};
    }
  }

  const Problem& problem_;
  slice_type slice_;
  reader<typename Problem::element> x_;
  index_t heads_[own_heads];
};

}  // namespace heddle::detail
