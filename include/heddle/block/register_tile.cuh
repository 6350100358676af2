#pragma once

#include <cuda/std/utility>

#include <heddle/arch/registers.cuh>
#include <heddle/block/accumulator.cuh>
#include <heddle/core/folded.cuh>

namespace heddle::block {

/// Shared memory through which one warp moves tiles between its registers and global memory. It serves global_rows and
/// global_columns, and needs no initialising. Between their calls the warp may use it for anything, if that use ends
/// with `__syncwarp()`.
struct store_staging {
  /// Eight lines of 128 bytes, padded against bank conflicts.
  alignas(packet_bytes) char bytes[8][128 + packet_bytes];
};

/// A store_staging of 2 KB, with which global_columns needs half as many barriers.
struct large_staging : store_staging {
  char more[16 * 128 - sizeof(store_staging)];  ///< The room beyond that of a store_staging.
};

/// A tile of 64 x Columns elements in the registers of a warpgroup, kept in their own type. A 16-bit element takes half
/// a register, so a wide tile can stay on chip while a few columns at a time are worked on in float. A new one holds
/// zeros.
///
/// The elements are spread over the 128 threads as those of an accumulator are, and each thread converts its own. It
/// uses no shared memory, and no member has a barrier. global_rows and global_columns load one.
///
/// ```cpp
/// #include <heddle/block/global_rows.cuh>
/// #include <heddle/block/register_tile.cuh>
///
/// // 128 threads convert x, which is [64, 128], to float.
/// __global__ void widen(const __half* x, float* y) {
///   __shared__ heddle::block::store_staging stagings[4];
///   auto& staging = stagings[threadIdx.x / 32];
///   const heddle::block::global_rows from(heddle::view(x, 64, 128), 0);
///   const heddle::block::global_rows to(heddle::view(y, 64, 128), 0);
///   const heddle::block::register_tile<__half, 128> tile = from.fetch<128>(0).get(staging);
/// #pragma unroll
///   for (int first = 0; first < 128; first += 32) to.store(staging, tile.part<32>(first), first);
/// }
/// ```
///
/// @tparam T `__half`, `__nv_bfloat16`, float or double.
/// @tparam Columns A multiple of 8.
template <class T, int Columns>
class register_tile {
 public:
  /// Width columns from `first` on, as an accumulator. `first` is a multiple of 8, and a constant once loops are
  /// unrolled.
  template <int Width = Columns>
  [[nodiscard]] HEDDLE_DEVICE accumulator<accumulator_t<T>, Width> part(int first = 0) const {
    accumulator<accumulator_t<T>, Width> result;
#pragma unroll
    for (int i = 0; i < Width / 2; ++i)
      detail::fragments::own(result)[i] = convert<accumulator_t<T>>(own_[first / 4 + i / 2][i % 2]);
    return result;
  }

  /// Rounds an accumulator to T, and overwrites Width columns from `first` on, which is restricted as for part().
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
  friend struct detail::fragments;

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
