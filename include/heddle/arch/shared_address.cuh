#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>

namespace heddle::detail {

/// A warp's object in shared memory, with its address held in a register. Otherwise the compiler works out the block's
/// window of shared memory again in each branch that uses it. All 32 lanes call.
template <class T>
HEDDLE_DEVICE T& with_held_address(T& shared) {
  return *static_cast<T*>(__cvta_shared_to_generic(__shfl_sync(all_lanes, shared_address(&shared), 0)));
}

/// A thread's stack of integers in shared memory, Stride apart. For the same reason, it holds its address, and a push
/// is two instructions.
template <int Stride = 1>
class shared_stack {
  static constexpr unsigned step = Stride * sizeof(int);

 public:
  HEDDLE_DEVICE explicit shared_stack(int* bottom) : bottom_(shared_address(bottom)) {}

  [[nodiscard]] HEDDLE_DEVICE int size() const { return static_cast<int>((top_ - bottom_) / step); }

  HEDDLE_DEVICE void push(int value) {
    asm volatile("st.shared.b32 [%0], %1; add.u32 %0, %0, %2;" : "+r"(top_) : "r"(value), "n"(step) : "memory");
  }

  /// Pushes the values whose bits are set. Each store has an address of its own, so that none waits for the last.
  template <int N>
  HEDDLE_DEVICE void push(const int (&values)[N], unsigned bits) {
#pragma unroll
    for (int n = 0; n < N; ++n) {
      const unsigned bit = bits >> n & 1;
      if (bit != 0) asm volatile("st.shared.b32 [%0], %1;" : : "r"(top_), "r"(values[n]) : "memory");
      top_ += bit * step;
    }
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
