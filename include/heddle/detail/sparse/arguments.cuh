#pragma once

#include <heddle/detail/common/checked_csr.cuh>

namespace heddle::detail {

template <class Offsets, class Scores, class Y>
constexpr void check_edge_score_types() {
  static_assert(is_index_vector<Offsets>, "heddle: offsets must be a view of signed 32- or 64-bit integers, of rank 1");
  static_assert((rank_of<Scores> == 1 || rank_of<Scores> == 2) && is_real<value_t<Scores>>,
                "heddle: scores must be a floating-point view of rank 1 or 2");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, value_t<Scores>> && rank_of<Y> == rank_of<Scores>,
                "heddle: y must be a writable view of the scores' rank and type (or float, for 16 bits)");
}

template <class Scores>
inline constexpr index_t static_heads = rank_of<Scores> == 1 ? 1 : static_last_extent<Scores>;

}  // namespace heddle::detail
