#pragma once

#include <cmath>
#include <cstdint>

#include <heddle/core/call.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/common/sum_target.cuh>
#include <heddle/detail/sparse/launch.cuh>
#include <heddle/functors/attention.cuh>

// The terms that the score options stand for, and dropout.

namespace heddle::detail {

struct any_score {};
template <class Option>
inline constexpr bool has_key<any_score, Option> =
    is_one_of<Option, dot_product_score, gat_score> || has_key<gatv2_score<absent>, Option> ||
    has_key<score<absent>, Option>;

struct dot_term : plain_product {
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE term_gradient<Real> gradient(Real p, Real q, const edge_place& /*at*/) const {
    return {q, p};
  }
};

template <class Real>
struct leaky_term {
  Real negative_slope;

  [[nodiscard]] HEDDLE_HOST_DEVICE Real slope_at(Real sum) const { return sum > 0 ? Real{1} : negative_slope; }

  HEDDLE_HOST_DEVICE Real operator()(Real p, Real q, const edge_place& /*at*/) const {
    return (p + q) * slope_at(p + q);
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE term_gradient<Real> gradient(Real p, Real q, const edge_place& /*at*/) const {
    return {slope_at(p + q), slope_at(p + q)};
  }
};

template <class Real, class Weight>
struct weighted_leaky_term {
  leaky_term<Real> unweighted;  ///< which is also the derivative by the weight
  matrix<const Weight> weights;

  HEDDLE_HOST_DEVICE Real operator()(Real p, Real q, const edge_place& at) const {
    return convert<Real>(weights(at.head, at.feature)) * unweighted(p, q, at);
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE term_gradient<Real> gradient(Real p, Real q, const edge_place& at) const {
    const Real slope = convert<Real>(weights(at.head, at.feature)) * unweighted.slope_at(p + q);
    return {slope, slope};
  }
};

template <class Term>
inline constexpr bool has_weights = false;
template <class Real, class Weight>
inline constexpr bool has_weights<weighted_leaky_term<Real, Weight>> = true;

/// Whether features that are 0 in both p and q add nothing to a score.
template <class Term>
inline constexpr bool ignores_padding = is_one_of<Term, dot_term, leaky_term<float>, leaky_term<double>>;

template <class Term, class = void>
inline constexpr bool has_term_gradient = false;
template <class Term>
inline constexpr bool
    has_term_gradient<Term, std::void_t<decltype(std::declval<const Term&>().gradient(0.F, 0.F, edge_place{}).q)>> =
        true;

/// A score is `scale` times the sum of the terms.
template <class Term>
struct bound_score {
  Term term;
  double scale;
  argument weights;
};

/// A view of one row of p as [heads, features].
template <class T>
matrix<T> as_head_matrix(const argument& a, bool has_heads) {
  if (a.extents.rank == 2) return as_matrices<T>(a).first;
  if (a.extents.rank == 0) return {data_of<T>(a), 1, 1, 0, 1};
  const matrix<T> row{data_of<T>(a), 1, a.extents[0], 0, a.stride[0]};
  return has_heads ? row.transposed() : row;
}

inline sum_target weight_target(const argument& a, bool has_heads) {
  if (!a.has_elements()) return {};
  sum_target target(as_head_matrix<char>(a, has_heads));
  target.element_size = a.element_size;
  return target;
}

/// What the scores' terms take of p.
struct score_operand {
  const argument& p;
  index_t features;
  bool has_heads;
};

template <class Real>
bound_score<dot_term> bind_score(call& /*call*/, absent /*option*/, const score_operand& of) {
  return {{}, 1 / std::sqrt(static_cast<double>(larger<index_t>(of.features, 1))), {}};
}
template <class Real>
bound_score<dot_term> bind_score(call& /*call*/, dot_product_score option, const score_operand& /*of*/) {
  return {{}, option.scale, {}};
}
template <class Real>
bound_score<leaky_term<Real>> bind_score(call& /*call*/, gat_score option, const score_operand& /*of*/) {
  return {{static_cast<Real>(option.negative_slope)}, 1, {}};
}
template <class Real, class View>
auto bind_score(call& call, const gatv2_score<View>& option, const score_operand& of) {
  static_assert(is_real<value_t<View>>, "heddle::gatv2_score takes a floating-point view");
  const argument weights("weights", option.weights);
  call.require_shape(weights, of.p.extents.without(0), of.p);
  return bound_score<weighted_leaky_term<Real, value_t<View>>>{
      {{static_cast<Real>(option.negative_slope)}, as_head_matrix<const value_t<View>>(weights, of.has_heads)},
      1,
      weights};
}
template <class Real, class Function>
bound_score<Function> bind_score(call& /*call*/, const score<Function>& option, const score_operand& /*of*/) {
  return {option.function, 1, {}};
}

/// A weight's fate depends only on the seed and on its place among [edges, heads], so any pass can repeat it.
template <class Real>
struct dropout_rule {
  std::uint64_t threshold = 0;  ///< the probability, in units of 2^-32
  Real keep_scale = 1;          ///< 1 / (1 - probability), for the weights that are not dropped
  std::uint64_t given_seed = 0;
  const std::uint64_t* stored_seed = nullptr;

  [[nodiscard]] HEDDLE_HOST_DEVICE std::uint64_t seed() const {
    return stored_seed != nullptr ? *stored_seed : given_seed;
  }

  /// The place's number of the SplitMix64 sequence (Steele, Lea and Flood) decides.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real factor(std::uint64_t start, index_t place) const {
    std::uint64_t bits = start + (static_cast<std::uint64_t>(place) + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) >> 32 < threshold ? Real{0} : keep_scale;
  }
};

template <class Real>
struct bound_dropout {
  dropout_rule<Real> rule;
  argument seed;
};

template <class Real>
bound_dropout<Real> bind_dropout(call& /*call*/, absent /*option*/) {
  return {};
}
template <class Real, class Seed>
bound_dropout<Real> bind_dropout(call& call, const dropout<Seed>& option) {
  const double p = option.probability;
  call.require(0 <= p && p <= 1, "the probability of dropout must be from 0 to 1");
  if (!call.ok()) return {};
  bound_dropout<Real> bound{{static_cast<std::uint64_t>(p * 0x1p32), static_cast<Real>(p < 1 ? 1 / (1 - p) : 0)}, {}};
  if constexpr (std::is_integral_v<Seed>) {
    bound.rule.given_seed = static_cast<std::uint64_t>(option.seed);
  } else {
    static_assert(rank_of<Seed> == 0 && std::is_integral_v<value_t<Seed>> && sizeof(value_t<Seed>) == 8,
                  "heddle::dropout: the seed must be an integer, or a view of rank 0 of a 64-bit one");
    bound.seed = argument("seed", option.seed);
    bound.rule.stored_seed = data_of<const std::uint64_t>(bound.seed);
  }
  return bound;
}

}  // namespace heddle::detail
