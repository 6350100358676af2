#pragma once

#include <heddle/core/precision.cuh>
#include <heddle/detail/triangle_update/cublas.cuh>
#include <heddle/detail/triangle_update/problem.cuh>

namespace heddle::detail {

/// A sum of n products can pass half's range before its norm brings it back, so for half o is float.
template <class Arithmetic>
using contraction_t = std::conditional_t<std::is_same_v<Arithmetic, __half>, float, operand_t<Arithmetic>>;

/// Memory that a stage may use as it likes.
struct spare_bytes {
  char* data;
  index_t size;
};

/// The planes of o, and after them those of a and b, which alternate.
///
/// A float o for half is as large as a and b together. Unless they are to be kept, only half of its planes get room of
/// their own, and the rest overwrite the operands that those have used up.
template <class Arithmetic>
class triangle_planes {
 public:
  using operand = operand_t<Arithmetic>;
  using sum = contraction_t<Arithmetic>;

  triangle_planes(void* memory, const plane_shape& shape, index_t hidden, bool keeps_operands)
      : memory_(static_cast<char*>(memory)),
        shape_(shape),
        hidden_(hidden),
        overlaps_(!keeps_operands && sizeof(sum) > sizeof(operand)) {}

  /// The contraction must take the planes in order, this many at a time.
  [[nodiscard]] index_t planes_per_pass() const { return overlaps_ ? ceil_div<index_t>(count(), 2) : count(); }

  [[nodiscard]] index_t bytes() const { return bytes_before_a() + bytes_of<operand>(2 * count()); }
  [[nodiscard]] index_t bytes_of_o() const { return bytes_of<sum>(count()); }

  [[nodiscard]] planes<sum> o() const { return {reinterpret_cast<sum*>(memory_), shape_, hidden_, shape_.size()}; }
  /// a for 0, and b for 1.
  [[nodiscard]] planes<operand> factor(int which) const {
    return {reinterpret_cast<operand*>(memory_ + bytes_before_a()) + which * shape_.size(), shape_, hidden_,
            2 * shape_.size()};
  }

  /// What is free until the contraction.
  [[nodiscard]] spare_bytes first_spare() const { return {memory_, bytes_before_a()}; }

 private:
  [[nodiscard]] index_t count() const { return shape_.batch * hidden_; }
  [[nodiscard]] index_t bytes_before_a() const { return bytes_of<sum>(planes_per_pass()); }
  template <class Element>
  [[nodiscard]] index_t bytes_of(index_t planes) const {
    return planes * shape_.size() * index_t{sizeof(Element)};
  }

  char* memory_;
  plane_shape shape_;
  index_t hidden_;
  bool overlaps_;
};

/// The bytes that the last stage on a main loop needs for each pair that it works on: norm_out's result, and the gate's
/// input to the sigmoid unless y can hold that.
template <class T>
constexpr index_t last_stage_row_bytes(index_t channels, index_t hidden, bool is_in_place) {
  return (scratch_pitch<T>(hidden) + (is_in_place ? scratch_pitch<T>(channels) : 0)) * index_t{sizeof(T)};
}

/// The forward pass's one block of scratch is cuBLAS's workspace and then the planes. What follows o is the last
/// stage's, and holds at least one pair.
template <class T, class Arithmetic>
index_t triangle_scratch_bytes(const plane_shape& shape, index_t channels, index_t hidden) {
  const triangle_planes<Arithmetic> layout(nullptr, shape, hidden, false);
  return cublas_workspace_for(shape.n) +
         larger(layout.bytes(), layout.bytes_of_o() + last_stage_row_bytes<T>(channels, hidden, true));
}

}  // namespace heddle::detail
