#pragma once

#include <heddle/core/precision.cuh>
#include <heddle/detail/common/planes.cuh>
#include <heddle/detail/triangle_update/contract.cuh>

namespace heddle::detail {

/// Where a triangle update keeps what, in its one block of scratch: the contraction's workspace, the first planes of o,
/// and then a and b with their lines alternating.
///
/// A sum of n products can pass half's range before its norm brings it back, so for half o is float. Its planes are
/// then as large as a's and b's together: only half of them get room of their own, and the rest overwrite the operands
/// that those have used up.
template <class T, class Arithmetic>
class triangle_scratch {
 public:
  using operand = operand_t<Arithmetic>;
  using sum = std::conditional_t<std::is_same_v<operand, __half>, float, operand>;

  triangle_scratch(index_t batch, index_t n, index_t channels, index_t hidden)
      : count_(batch * hidden),
        n_(n),
        line_bytes_(n * channels * index_t{sizeof(T)}),
        o_offset_(contraction_workspace_bytes<Arithmetic>(count_, n)) {}

  /// The contraction must take the planes in order, this many at a time.
  [[nodiscard]] index_t planes_per_pass() const {
    return sizeof(sum) > sizeof(operand) ? ceil_div<index_t>(count_, 2) : count_;
  }

  [[nodiscard]] index_t bytes() const {
    return larger(a_offset() + bytes_of<operand>(2 * count_), spare_offset() + line_bytes_);
  }

  [[nodiscard]] planes<sum> o(char* block) const {
    return {reinterpret_cast<sum*>(block + o_offset_), count_, n_, plane_pitch(n_)};
  }
  [[nodiscard]] planes<operand> a(char* block) const {
    return {reinterpret_cast<operand*>(block + a_offset()), count_, n_, 2 * plane_pitch(n_)};
  }
  [[nodiscard]] planes<operand> b(char* block) const {
    return {a(block).data + plane_pitch(n_), count_, n_, 2 * plane_pitch(n_)};
  }

  /// What is free after the contraction. It holds spare_lines() lines of z, at least one.
  [[nodiscard]] T* spare(char* block) const { return reinterpret_cast<T*>(block + spare_offset()); }
  [[nodiscard]] index_t spare_lines() const { return (bytes() - spare_offset()) / line_bytes_; }

 private:
  template <class Element>
  [[nodiscard]] index_t bytes_of(index_t planes) const {
    return planes * padded_order(n_) * plane_pitch(n_) * index_t{sizeof(Element)};
  }
  [[nodiscard]] index_t a_offset() const { return o_offset_ + bytes_of<sum>(planes_per_pass()); }
  [[nodiscard]] index_t spare_offset() const { return o_offset_ + bytes_of<sum>(count_); }

  index_t count_, n_, line_bytes_, o_offset_;
};

}  // namespace heddle::detail
