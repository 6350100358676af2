#pragma once

#include <heddle/arch/memory.cuh>

namespace heddle::detail {

/// A barrier in shared memory whose arrivals and waits are separate. A phase ends after `count` arrivals, a power of
/// two, and the bytes that they announced. Before sm_80 it is a counter.
class alignas(8) mbarrier {
 public:
  HEDDLE_DEVICE void initialize(int count) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(count) : "memory");
#else
    arrivals_ = 0;
    count_ = count;
#endif
  }

  HEDDLE_DEVICE void arrive() {
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(shared_address(this)) : "memory");
#else
    __threadfence_block();
    atomicAdd(&arrivals_, 1);
#endif
  }

  /// Arrives once this thread's copy_or_zero calls have landed.
  HEDDLE_DEVICE void arrive_after_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
#else
    arrive();
#endif
  }

  // NOLINTBEGIN(readability-convert-member-functions-to-static): only code for sm_90 uses the barrier
  /// Arrives, and announces bytes that TMA will bring. From sm_90.
  HEDDLE_DEVICE void arrive_and_expect([[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
#else
    __trap();
#endif
  }

  /// Arrives at this barrier's twin in a block of the cluster. From sm_90.
  HEDDLE_DEVICE void arrive_in_block([[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::
            "r"(shared_address(this)),
        "r"(rank)
        : "memory");
#else
    __trap();
#endif
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

  /// Waits while the number of finished phases has this parity.
  HEDDLE_DEVICE void wait(int parity) {
#if __CUDA_ARCH__ >= 800
#if __CUDA_ARCH__ >= 900
#define HEDDLE_POLL "try_wait"
#else
#define HEDDLE_POLL "test_wait"
#endif
    asm volatile("{ .reg .pred done; again: mbarrier." HEDDLE_POLL
                 ".parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(shared_address(this)),
                 "r"(parity)
                 : "memory");
#undef HEDDLE_POLL
#else
    while (((*static_cast<volatile unsigned*>(&arrivals_) & count_) != 0) == (parity != 0)) __nanosleep(20);
    __threadfence_block();
#endif
  }

 private:
  unsigned arrivals_, count_;
};

}  // namespace heddle::detail
