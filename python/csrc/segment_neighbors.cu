#include "nearest_neighbors.cuh"

namespace heddle_torch {

std::tuple<Tensor, Tensor> find_segment_neighbors(const neighbor_query& query, const Tensor& p_offsets,
                                                  const Tensor& q_offsets) {
  return find_neighbors<2>(query, p_offsets, q_offsets);
}

}  // namespace heddle_torch
