#pragma once

#include <algorithm>
#include <array>

#include <heddle/arch/lane.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle {

namespace detail {

/// The last three axes of a view, from that whose elements are closest to that whose are farthest.
inline std::array<int, 3> axes_by_stride(const argument& view) {
  const index_t* const stride = view.stride + view.extents.rank - 3;
  std::array axes{2, 1, 0};
  for (const int at : {0, 1, 0}) {
    if (stride[axes[at + 1]] < stride[axes[at]]) std::swap(axes[at], axes[at + 1]);
  }
  return axes;
}

/// A box as equal runs of adjacent elements, which are copied packet by packet.
struct box_runs {
  static constexpr int no_axis = 3;

  struct level {
    int axis = no_axis, size = 1, pitch = 0;
    index_t stride = 0;
  };

  level top;      ///< the slowest axis inside a run
  int inner = 1;  ///< the span of the faster ones
  level across[2];
  int packets = 1;         ///< at most, in a run
  bool is_aligned = true;  ///< whether each starts a sector
  divisor32 by_packets, by_first_size;

  [[nodiscard]] HEDDLE_HOST_DEVICE int count() const { return across[0].size * across[1].size; }
};

}  // namespace detail

namespace block {

template <class T>
class staged_box;

/// The layout in shared memory of the boxes of a view, for a staged_box.
///
/// It is made on the host, and passed to the kernel. A box is a tile of the view's last three axes. Its elements keep
/// the order that they have in global memory. If any of the three axes is contiguous, they also keep their addresses
/// modulo 16 bytes, and so move 16 bytes at a time whatever the alignment.
class box_plan {
 public:
  box_plan() = default;

  /// Plans boxes with the extents `box`. The view has rank 3 or more, and elements of 1, 2, 4, 8 or 16 bytes.
  template <class View>
  box_plan(const View& view, const std::array<int, 3>& box) : box_plan(detail::argument("view", view), box) {
    static_assert(detail::rank_of<View> >= 3, "heddle::block::box_plan: the view must have rank 3 or more");
  }

  /// @cond
  HEDDLE_OUTLINE box_plan(const detail::argument& view, const std::array<int, 3>& box) {
    using level = detail::box_runs::level;
    const int wide = packet_bytes / view.element_size;
    const int sector = detail::sector_bytes / view.element_size;
    const int first_axis = view.extents.rank - 3;
    bool is_aligned = detail::is_aligned(view.data, detail::sector_bytes);
    index_t slack = -packet_bytes;  // from the last element of the first box to that of the view
    bytes_in_view_ = view.element_size;
    for (int axis = 0; axis < view.extents.rank; ++axis) {
      const int size = axis < first_axis ? 1 : box[axis - first_axis];
      slack += (view.extents[axis] - size) * view.stride[axis] * view.element_size;
      bytes_in_view_ += (view.extents[axis] - 1) * view.stride[axis] * view.element_size;
      is_aligned = is_aligned && (size >= view.extents[axis] || size * view.stride[axis] % sector == 0);
    }
    view_ = reinterpret_cast<std::uintptr_t>(view.data);
    inside_begin_ = detail::round_up<std::uintptr_t>(view_, packet_bytes);
    inside_end_ = view_ + slack;

    int span = 1;
    int levels[2] = {};      // of reading, and of writing
    bool is_covered = true;  // whether the box matches the view on all of the faster axes
    for (const int axis : detail::axes_by_stride(view)) {
      level next{axis, box[axis], span, view.stride[first_axis + axis]};
      if (next.size == 1 || next.stride == 0) continue;
      const bool is_first = span == 1;
      if (is_first) is_packed_ = next.stride == 1;
      // A read takes a small gap along.
      const bool joins = is_first || (is_packed_ && is_covered && levels[0] == 0 && span <= next.stride &&
                                      next.stride <= span + sector);
      if (is_packed_ && joins) {
        next.pitch = static_cast<int>(next.stride);
      } else if (is_packed_) {
        // No two runs share a packet, and an odd number of packets spreads them over the banks.
        next.pitch += wide - 1;
        next.pitch += static_cast<int>((next.stride - next.pitch) & (wide - 1));
        if (next.pitch % sector == 0) next.pitch += wide;
      }
      for (const int way : {0, 1}) {
        if (joins && levels[way] == 0 && (way == 0 || next.pitch == span)) {
          runs_[way].top = next;
          runs_[way].inner = span;
        } else {
          runs_[way].across[levels[way]++] = next;
          is_aligned = is_aligned && next.stride % sector == 0;
        }
      }
      pitch_[axis] = next.pitch;
      span += (next.size - 1) * next.pitch;
      is_covered = is_covered && next.size == view.extents[first_axis + axis];
    }
    bytes_ = detail::round_up(span + wide - 1, wide) * view.element_size;
    for (detail::box_runs& runs : runs_) {
      const int length = (runs.top.size - 1) * runs.top.pitch + runs.inner;
      runs.packets = length;
      if (is_packed_)
        runs.packets = is_aligned ? detail::ceil_div(length, wide) : 2 * detail::ceil_div(length + sector - 1, sector);
      runs.is_aligned = is_aligned;
      runs.by_packets = detail::divisor32(runs.packets);
      runs.by_first_size = detail::divisor32(runs.across[0].size);
    }
  }
  /// @endcond

  /// The shared memory that a box takes, which is a multiple of 16.
  [[nodiscard]] HEDDLE_HOST_DEVICE int bytes() const { return bytes_; }

  /// The distance in shared memory, in elements, between neighbours along axis 0, 1 or 2 of the box.
  [[nodiscard]] HEDDLE_HOST_DEVICE int pitch(int axis) const { return pitch_[axis]; }

 private:
  template <class>
  friend class staged_box;

  detail::box_runs runs_[2];  ///< for reading, and for writing
  /// A box that starts between these can be read in whole packets, which stay inside the view.
  std::uintptr_t inside_begin_ = 0, inside_end_ = 0;
  std::uintptr_t view_ = 0, bytes_in_view_ = 0;  ///< from its first element to the end of its last
  int pitch_[3] = {};
  int bytes_ = 0;
  bool is_packed_ = true;
};

/// Moves one box of a view, of any layout and alignment, between global and shared memory.
///
/// All threads of a one-dimensional block of whole warps make it with the same arguments, and call load() and store()
/// together. Any thread may then use any element. No member has a barrier. In place of a `storage` type, it takes
/// box_plan::bytes() of shared memory.
///
/// @tparam T The view's element type, which is aligned to its size. It is const if the box is only loaded.
///
/// ```cpp
/// #include <heddle/block/staged_box.cuh>
/// #include <heddle/block/storage.cuh>
///
/// // Each block takes running sums down the columns of one [100, 3] slab of x.
/// __global__ void running_sums(float* x, const __grid_constant__ heddle::block::box_plan plan) {
///   void* const shared = &heddle::block::dynamic_storage<char>();
///   const heddle::block::staged_box<float> box(plan, shared, x + 300 * blockIdx.x, {1, 100, 3});
///   box.load();
///   heddle::thread::wait_for_copies();
///   __syncthreads();
///   for (int j = 1; j < 100 && threadIdx.x < 3; ++j) box(0, j, threadIdx.x) += box(0, j - 1, threadIdx.x);
///   __syncthreads();
///   box.store();
/// }
///
/// void launch(float* x, int slabs) {
///   const heddle::block::box_plan plan(heddle::view(x, slabs, 100, 3), {1, 100, 3});
///   running_sums<<<slabs, 64, plan.bytes()>>>(x, plan);
/// }
/// ```
template <class T>
class staged_box {
  using element = std::remove_const_t<T>;
  static_assert(alignof(T) == sizeof(T) && sizeof(T) <= packet_bytes,
                "heddle::block::staged_box: T must be aligned to its size, of at most 16 bytes");
  static constexpr int wide = packet_size<T>;

 public:
  /// The extents of this box, which are less than the plan's only where the view ends.
  struct extents {
    int first;   ///< along the box's axis 0
    int second;  ///< along axis 1
    int third;   ///< along axis 2
  };

  /// The box that starts at `corner`, whose last three indices in the view are multiples of the plan's extents.
  ///
  /// `shared` has `plan.bytes()`, and is aligned to 16. The box keeps a reference to the plan. Its first element lies
  /// as far past `shared` as `corner` lies past a multiple of 16 bytes. So two boxes with equal pitches, whose corners
  /// are aligned alike, may share their memory element for element.
  HEDDLE_DEVICE staged_box(const box_plan& plan, void* shared, T* corner, extents size)
      : plan_(plan),
        staged_(static_cast<element*>(shared) + past<packet_bytes>(corner)),
        corner_(corner),
        size_(size) {}

  /// An element in shared memory. Those along a broadcast axis are one. Any thread may call.
  HEDDLE_DEVICE element& operator()(int i, int j, int k) const {
    return staged_[i * plan_.pitch(0) + j * plan_.pitch(1) + k * plan_.pitch(2)];
  }

  /// Starts to copy the box from global memory; thread::wait_for_copies() ends that. It may read up to 32 bytes between
  /// the view's elements, but none before the first or after the last.
  HEDDLE_DEVICE void load() const {
    const auto start = reinterpret_cast<std::uintptr_t>(corner_);
    const bool is_inside = start >= plan_.inside_begin_ && start < plan_.inside_end_;
    const auto is_in_view = [&](T* at) {
      return reinterpret_cast<std::uintptr_t>(at) - plan_.view_ < plan_.bytes_in_view_;
    };
    copy_runs(plan_.runs_[0], /*may_overhang=*/true, [&](auto width, element* to, T* from) {
      constexpr int size = decltype(width)::value;
      if (size == 1 || is_inside || (is_in_view(from) && is_in_view(from + size - 1))) {
        thread::copy_async<size>(to, from);
      } else {
#pragma unroll 1
        for (int k = 0; k < size; ++k) {
          if (is_in_view(from + k)) thread::copy_async<1>(to + k, from + k);
        }
      }
    });
  }

  /// Writes the box to global memory, and nothing else.
  HEDDLE_DEVICE void store() const {
    copy_runs(plan_.runs_[1], /*may_overhang=*/false, [](auto width, element* from, T* to) {
      thread::packet<element, decltype(width)::value>::load(from).store(to);
    });
  }

 private:
  template <int Bytes>
  static HEDDLE_DEVICE int past(const T* global) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(global) % Bytes / sizeof(T));
  }

  [[nodiscard]] HEDDLE_DEVICE int count(const detail::box_runs::level& of) const {
    if (of.axis < 2) return of.axis == 0 ? size_.first : size_.second;
    return of.axis == 2 ? size_.third : 1;
  }

  /// Calls copy(width, in shared memory, in global memory). Two adjacent lanes take each sector, so that it is written
  /// at once. Unless packets may overhang the ends of a run, a lane takes each element there.
  template <class Copy>
  HEDDLE_DEVICE void copy_runs(const detail::box_runs& runs, bool may_overhang, const Copy& copy) const {
    constexpr std::integral_constant<int, 1> single{};
    constexpr std::integral_constant<int, wide> whole{};
    const int threads = static_cast<int>(blockDim.x);
    const int length = (count(runs.top) - 1) * runs.top.pitch + runs.inner;
    const auto& one = runs.across[0];
    const auto& other = runs.across[1];
    const int ones = count(one);
    const int all = (count(other) - 1) * one.size + ones;
    // Calls visit(place below `each`, the run in shared memory, the run in global memory).
    const auto for_each_place = [&](int each, const auto& divide, const auto& visit) {
#pragma unroll 1
      for (int at = detail::thread_id(); at < all * each; at += threads) {
        const detail::divisor32::result place = divide(at);
        if (other.size == 1) {
          visit(static_cast<int>(place.remainder), staged_ + place.quotient * one.pitch,
                corner_ + place.quotient * static_cast<std::uint64_t>(one.stride));
          continue;
        }
        const auto [j, i] = runs.by_first_size.divide(place.quotient);
        if (static_cast<int>(i) >= ones) continue;
        visit(static_cast<int>(place.remainder), staged_ + (i * one.pitch + j * other.pitch),
              corner_ + (i * static_cast<std::uint64_t>(one.stride) + j * static_cast<std::uint64_t>(other.stride)));
      }
    };
    const auto by_packets = [&](unsigned at) { return runs.by_packets.divide(at); };
    if (!plan_.is_packed_) {
      return for_each_place(runs.packets, by_packets, [&](int at, element* staged, T* global) {
        if (at < length) copy(single, staged + at, global + at * runs.top.stride);
      });
    }

    const int least = may_overhang ? 1 - wide : 0;
    const int most = may_overhang ? length - 1 : length - wide;
    if (runs.count() == 1) {
      int first = detail::thread_id() * wide - past<detail::sector_bytes>(corner_);
      if (first < least) first += threads * wide;
      T* global = corner_ + first;
#pragma unroll 1
      for (; first <= most; first += threads * wide, global += threads * wide) copy(whole, staged_ + first, global);
    } else {
      for_each_place(runs.packets, by_packets, [&](int packet, element* staged, T* global) {
        const int first = packet * wide - past<detail::sector_bytes>(global);
        if (least <= first && first <= most) copy(whole, staged + first, global + first);
      });
    }
    if (may_overhang || (runs.is_aligned && length % wide == 0)) return;
    const auto by_ends = [](unsigned at) { return detail::divisor32::result{at / (2 * wide), at % (2 * wide)}; };
    for_each_place(2 * wide, by_ends, [&](int place, element* staged, T* global) {
      const int head = -past<packet_bytes>(global) & (wide - 1);
      const int at = place < wide ? place : head + (detail::larger(length - head, 0) & -wide) + place - wide;
      if (at < length && (place < head || place >= wide)) copy(single, staged + at, global + at);
    });
  }

  const box_plan& plan_;
  element* staged_;
  T* corner_;
  extents size_;
};

}  // namespace block
}  // namespace heddle
