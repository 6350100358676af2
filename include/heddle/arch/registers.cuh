#pragma once

#include <cstdint>
#include <cstring>

#include <heddle/core/config.cuh>

// Optimisation barriers. They emit no instruction, and only steer what the compiler holds in registers.

namespace heddle::detail {

/// The same value, of unknown origin to the compiler. It can neither work the value out anew at each use, nor reuse
/// what it derived from the original.
HEDDLE_DEVICE std::uint64_t opaque(std::uint64_t value) {
  asm("" : "+l"(value));
  return value;
}

/// The same for 32 bits.
HEDDLE_DEVICE unsigned opaque_word(unsigned value) {
  asm("" : "+r"(value));
  return value;
}

/// The next position of a loop. Seeing through the addition, the compiler would step each address that follows from it
/// in registers of its own.
HEDDLE_DEVICE index_t opaque_add(index_t position, int step) { return static_cast<index_t>(opaque(position + step)); }

/// An array that stays in local memory, so that a rare branch takes no registers from the code around it.
template <class T, int N>
class local_array {
 public:
  /// The compiler knows nothing of this address, so it can neither put the items in registers nor work out their
  /// addresses ahead of the branch.
  HEDDLE_DEVICE volatile T* data() {
    unsigned first = 0;
    asm volatile("" : "+r"(first));
    return items_ + first;
  }

 private:
  T items_[N];
};

/// Keeps the compiler from moving a register's uses or its definition across this point.
HEDDLE_DEVICE void fence_register(float& value) { asm volatile("" : "+f"(value)); }
HEDDLE_DEVICE void fence_register(unsigned& value) { asm volatile("" : "+r"(value)); }

/// The same for every word of an object. What was derived from it before is worked out again, which frees registers.
template <class T>
HEDDLE_DEVICE void fence_registers(T& object) {
  unsigned words[sizeof(T) / sizeof(unsigned)];
  memcpy(words, static_cast<const void*>(&object), sizeof words);
#pragma unroll
  for (unsigned& word : words) fence_register(word);
  memcpy(static_cast<void*>(&object), words, sizeof words);
}

}  // namespace heddle::detail
