#pragma once

#include <cuda/std/utility>

#include <heddle/arch/registers.cuh>
#include <heddle/block/accumulator.cuh>
#include <heddle/core/folded.cuh>

namespace heddle::block {

/// Shared memory through which one warp moves tiles between its registers and global memory. It is free between those
/// calls, for any use by that warp that ends with __syncwarp().
struct store_staging {
  alignas(packet_bytes) char bytes[8][128 + packet_bytes];
};

/// The same with more room, which spares global_columns half of its barriers.
struct large_staging : store_staging {
  char more[16 * 128 - sizeof(store_staging)];
};

/// 64 x Columns elements of type T in the registers of a warpgroup, spread as an accumulator's are. 16-bit elements
/// take half a register each. A new one holds zeros.
///
///     const register_tile<__half, 128> x = global_rows(view, first_row).fetch<128>(0).get(staging[warp]);
///     const accumulator<float, 32> some = x.part<32>(64);
template <class T, int Columns>
class register_tile {
 public:
  /// Width columns, as sums. `first` is a multiple of 8, and a constant once loops are unrolled.
  template <int Width = Columns>
  [[nodiscard]] HEDDLE_DEVICE accumulator<accumulator_t<T>, Width> part(int first = 0) const {
    accumulator<accumulator_t<T>, Width> result;
#pragma unroll
    for (int i = 0; i < Width / 2; ++i)
      detail::fragments::own(result)[i] = convert<accumulator_t<T>>(own_[first / 4 + i / 2][i % 2]);
    return result;
  }

  /// The reverse, which rounds.
  template <int Width>
  HEDDLE_DEVICE void set(int first, const accumulator<accumulator_t<T>, Width>& values) {
    const auto& given = detail::fragments::own(values);
#pragma unroll
    for (int i = 0; i < Width / 4; ++i) {
      const accumulator_t<T> pair[] = {given[2 * i], given[2 * i + 1]};
      own_[first / 4 + i] = thread::pack<T>(pair);
    }
  }

 private:
  friend detail::fragments;

  thread::packet<T, 2> own_[Columns / 4];
};

}  // namespace heddle::block

namespace heddle::detail {

/// The type of the elements of an mdspan, a matrix or a row_set.
template <class View>
using view_element_t = std::remove_pointer_t<decltype(evenly_spaced(cuda::std::declval<View>()).data)>;

/// The global addresses of two rows of a view; 0 for one that it lacks.
template <class View>
HEDDLE_DEVICE void locate_rows(std::uint64_t (&to)[2], const View& view, const index_t (&rows)[2]) {
  const auto whole = evenly_spaced(view);
  index_t offsets[] = {rows[0], rows[1]};
  to_row_offsets(view, offsets);
  // Left to see through them, the compiler would work out each access's address anew.
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const std::uint64_t address = opaque(global_address(whole.data) + offsets[i] * sizeof *whole.data);
    to[i] = rows[i] < whole.rows ? address : 0;
  }
}

/// Four words of ldmatrix, as every `step`-th pair of 16-bit elements from `to` on.
template <class Pair>
HEDDLE_DEVICE void set_pairs(Pair* to, int step, const unsigned (&words)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) memcpy(static_cast<void*>(to + i * step), &words[i], sizeof(unsigned));
}

}  // namespace heddle::detail
