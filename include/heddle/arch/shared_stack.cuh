#pragma once

#include <heddle/arch/memory.cuh>

namespace heddle::detail {

/// A thread's stack of integers in shared memory, Stride apart. A push is two instructions. Through a pointer, the
/// compiler works out the block's window of shared memory again for each.
template <int Stride = 1>
class shared_stack {
  static constexpr unsigned step = Stride * sizeof(int);

 public:
  HEDDLE_DEVICE explicit shared_stack(int* bottom) : bottom_(shared_address(bottom)) {}

  [[nodiscard]] HEDDLE_DEVICE int size() const { return static_cast<int>((top_ - bottom_) / step); }

  HEDDLE_DEVICE void push(int value) {
    asm volatile("st.shared.b32 [%0], %1; add.u32 %0, %0, %2;" : "+r"(top_) : "r"(value), "n"(step) : "memory");
  }

  HEDDLE_DEVICE int pop() {
    int value = 0;
    top_ -= step;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(top_) : "memory");
    return value;
  }

  HEDDLE_DEVICE void clear() { top_ = bottom_; }

 private:
  unsigned bottom_;
  unsigned top_ = bottom_;
};

}  // namespace heddle::detail
