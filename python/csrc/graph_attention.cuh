#pragma once

// What both directions of graph_attention share.

#include <heddle/graph_attention.cuh>

#include "sparse.cuh"

#define HEDDLE_ATTENTION_ARGUMENTS                                                                              \
  "Tensor offsets, Tensor columns, Tensor p, Tensor q, Tensor v, Tensor? bias, Tensor? weights, Tensor? seed, " \
  "str score, float parameter, float dropout"

namespace heddle_torch {

/// The operands in the few forms that have kernels: with heads, and with all that is small in the accumulator type.
class attention_operands {
 public:
  Tensor offsets, columns, p, q, v;
  optional_tensor bias, weights, seed;

  attention_operands(const Tensor& any_offsets, const Tensor& any_columns, const Tensor& of_rows,
                     const Tensor& of_columns, const Tensor& vectors, const optional_tensor& any_bias,
                     const optional_tensor& any_weights, optional_tensor any_seed, std::string_view score,
                     double parameter, double dropout)
      : seed(std::move(any_seed)),
        score_(score),
        parameter_(parameter),
        dropout_(dropout),
        has_heads_(vectors.dim() == 3),
        real_(vectors.scalar_type() == at::kDouble ? at::kDouble : at::kFloat) {
    TORCH_CHECK(score == "dot" || score == "gat" || score == "gatv2", "heddle::graph_attention: there is no score '",
                score, "'");
    TORCH_CHECK(any_weights.has_value() == (score == "gatv2"),
                "heddle::graph_attention: weights go with 'gatv2', which needs them");
    TORCH_CHECK(vectors.dim() == 2 || has_heads_, "heddle::graph_attention: v is ", vectors.sizes(),
                " but must be [columns, features] or [columns, heads, features]");
    const index_t rank = vectors.dim() - int{score == "gat"};
    TORCH_CHECK(of_rows.dim() == rank && of_columns.dim() == rank, "heddle::graph_attention: p is ", of_rows.sizes(),
                " and q is ", of_columns.sizes(), " but they must have ", rank, " axes to go with '", score,
                "' and v, which is ", vectors.sizes());
    TORCH_CHECK(!any_bias || any_bias->dim() + 1 == vectors.dim(),
                "heddle::graph_attention: bias must have one axis less than v");
    TORCH_CHECK(!any_weights || any_weights->dim() + 1 == rank,
                "heddle::graph_attention: weights must have the shape of one row of p");
    TORCH_CHECK(seed || dropout == 0, "heddle::graph_attention: dropout needs a seed");
    offsets = widened(any_offsets);
    columns = narrowed(any_columns, vectors.size(0));
    p = headed(score == "gat" ? of_rows.to(real_) : of_rows);
    q = headed(score == "gat" ? of_columns.to(real_) : of_columns);
    v = headed(vectors);
    if (any_bias) bias = headed(any_bias->to(real_));
    if (any_weights) weights = has_heads_ ? any_weights->to(real_) : any_weights->to(real_).unsqueeze(0);
  }

  [[nodiscard]] at::ScalarType real() const { return real_; }

  /// A tensor of rows or edges, with an axis of heads.
  [[nodiscard]] Tensor headed(const Tensor& x) const { return has_heads_ ? x : x.unsqueeze(1); }

  /// Calls run(as_scored, options...), where as_scored makes views of tensors of p's form.
  template <class T, class Run>
  void with_options(Run run) const {
    using real_type = heddle::accumulator_t<T>;
    const auto with_dropout = [&](auto as_scored, auto... options) {
      if (seed) {
        run(as_scored, options..., heddle::dropout{dropout_, view<const index_t, 0>(*seed, "seed")});
      } else {
        run(as_scored, options...);
      }
    };
    const auto with_bias = [&](auto as_scored, auto score) {
      if (bias) {
        with_dropout(as_scored, score, heddle::edge_bias{view<const real_type, 2>(*bias, "bias")});
      } else {
        with_dropout(as_scored, score);
      }
    };
    if (score_ == "gat") {
      with_bias(viewer<real_type, 2>{}, heddle::gat_score{parameter_});
    } else if (weights) {
      with_bias(viewer<T, 3>{}, heddle::gatv2_score{view<const real_type, 2>(*weights, "weights"), parameter_});
    } else {
      with_bias(viewer<T, 3>{}, heddle::dot_product_score{parameter_});
    }
  }

 private:
  template <class T, int Rank>
  struct viewer {
    static auto input(const Tensor& x, const char* name) { return view<const T, Rank>(x, name); }
    static auto output(const Tensor& x) { return view<T, Rank>(x); }
  };

  std::string_view score_;
  double parameter_, dropout_;
  bool has_heads_;
  at::ScalarType real_;
};

}  // namespace heddle_torch
