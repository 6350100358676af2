#pragma once

// What the operators on pairs of points share: their shapes, and their metric by name.

#include <heddle/pairwise_distance.cuh>

#include "glue.cuh"

/// The arguments that name a metric.
#define HEDDLE_METRIC "str metric, float eps, float power=2.0, float[] box=[]"

namespace heddle_torch {

inline void check_points(const Tensor& p, const Tensor& q) {
  TORCH_CHECK(p.dim() >= 2 && q.dim() == p.dim(), "heddle: p is ", p.sizes(), " and q is ", q.sizes(),
              " but they must be [..., n, k] and [..., m, k]");
  TORCH_CHECK(q.scalar_type() == p.scalar_type(), "heddle: q is ", q.scalar_type(), " but must be ", p.scalar_type());
  const at::DimVector expected = shape_with(p, -2, q.size(-2));
  TORCH_CHECK(q.sizes() == at::IntArrayRef(expected), "heddle: q is ", q.sizes(), " but must be ",
              at::IntArrayRef(expected), " to go with p, which is ", p.sizes());
}

/// Calls visit(box), given up to three sides, or the nine coordinates of three edges.
template <class Visit>
void with_box(at::ArrayRef<double> box, Visit visit) {
  if (box.size() == 9) {
    double edges[3][3];
    for (int i = 0; i < 9; ++i) edges[i / 3][i % 3] = box[i];
    visit(heddle::triclinic_box(edges));
  } else {
    TORCH_CHECK(box.size() <= 3, "heddle: a box must be up to 3 sides or 3 x 3 edges, not ", box.size(), " numbers");
    const auto side = [&](std::size_t i) { return i < box.size() ? box[i] : std::numeric_limits<double>::infinity(); };
    visit(heddle::orthorhombic_box(side(0), side(1), side(2)));
  }
}

struct named_metric {
  std::string_view name;
  double eps, power;
  at::ArrayRef<double> box;

  /// To keep the build short, only the plain euclidean metric and the cosine have kernels for 16-bit points. The
  /// others take a copy.
  [[nodiscard]] Tensor converted(const Tensor& x) const {
    const bool is_narrow = x.scalar_type() == at::kHalf || x.scalar_type() == at::kBFloat16;
    return is_narrow && !((name == "euclidean" || name == "cosine") && box.empty()) ? x.to(at::kFloat) : x;
  }

  /// Calls visit(options...) for converted points of type T. For the same reason, the rarer cases have one tile.
  template <class T, class Visit>
  void as_options(Visit visit) const {
    TORCH_CHECK(eps == 0 || (name == "euclidean" && box.empty()),
                "heddle: only the euclidean metric takes an eps, and not in a box");
    TORCH_CHECK(box.empty() || name == "euclidean", "heddle: only the euclidean metric takes a box");
    if (name == "euclidean" && box.empty()) return visit(heddle::euclidean{eps});
    if (name == "cosine") return visit(heddle::cosine{});
    if constexpr (sizeof(T) > 2) {
      constexpr heddle::tile<64, 64> one_tile;
      const auto tuned = [&](auto metric) {
        if constexpr (std::is_same_v<T, float> || !std::is_same_v<decltype(metric), heddle::manhattan>) {
          visit(metric);
        } else {
          visit(metric, one_tile);
        }
      };
      if (!box.empty()) return with_box(box, [&](const auto& metric) { visit(metric, one_tile); });
      if (name == "squared_euclidean") return tuned(heddle::squared_euclidean{});
      if (name == "manhattan") return tuned(heddle::manhattan{});
      if (name == "inner_product") return tuned(heddle::inner_product{});
      if (name == "correlation") return tuned(heddle::correlation{});
      if (name == "chebyshev") return visit(heddle::chebyshev{}, one_tile);
      if (name == "minkowski") return visit(heddle::minkowski{power}, one_tile);
      if (name == "hamming") return visit(heddle::hamming{}, one_tile);
      TORCH_CHECK(false, "heddle: the metric is '", name,
                  "' but must be 'euclidean' or 'manhattan', or one of 'squared_euclidean', 'chebyshev', 'minkowski', "
                  "'hamming', 'inner_product', 'cosine' and 'correlation'");
    }
  }
};

}  // namespace heddle_torch
