#include "nearest_neighbors.cuh"

namespace heddle_torch {
namespace {

std::tuple<Tensor, Tensor> nearest_neighbors(const Tensor& p, const Tensor& q, index_t count, std::string_view name,
                                             double eps, double power, at::ArrayRef<double> box, bool largest,
                                             bool exclude_self, const optional_tensor& p_offsets,
                                             const optional_tensor& q_offsets) {
  constexpr index_t most = heddle::detail::max_neighbors;
  check_points(p, q);
  TORCH_CHECK(0 <= count && count <= most, "heddle::nearest_neighbors: k is ", count, " but must be from 0 to ", most);
  const neighbor_query query{p, q, count, {name, eps, power, box}, largest, exclude_self};
  if (!p_offsets && !q_offsets) return find_neighbors<max_rank>(query);
  TORCH_CHECK(p_offsets && q_offsets && p.dim() == 2,
              "heddle::nearest_neighbors: segments need the offsets of both p and q, and points of [n, k] and [m, k]");
  const auto widened = [](const Tensor& x) { return x.scalar_type() == at::kInt ? x.to(at::kLong) : x; };
  return find_segment_neighbors(query, widened(*p_offsets), widened(*q_offsets));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "nearest_neighbors(Tensor p, Tensor q, int k, " HEDDLE_METRIC
         ", bool largest=False, bool exclude_self=False, Tensor? p_offsets=None, Tensor? q_offsets=None)"
         " -> (Tensor, Tensor)",
         nearest_neighbors);
}

}  // namespace heddle_torch
