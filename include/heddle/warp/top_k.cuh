#pragma once

#include <cmath>
#include <limits>

#include <heddle/core/numeric.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::detail {
struct top_k_access;
}  // namespace heddle::detail

namespace heddle::warp {

/// An entry of a heddle::warp::top_k: a value, and the index that it came from. A default-constructed one is empty, and
/// comes after all others.
///
/// @tparam Real The type of the value.
/// @tparam Index An integer type. Its greatest value marks an empty candidate, so it cannot be an index.
template <class Real, class Index = int>
struct candidate {
  /// What the candidates are ranked by. It is infinite in an empty one.
  alignas(2 * detail::larger(sizeof(Real), sizeof(Index))) Real value = detail::infinity<Real>;
  /// Where the value came from. It also decides ties.
  Index index = no_index;

  /// Whether this is a place that no candidate has filled.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_empty() const { return index == no_index; }

  /// Orders by value, and equal values by index. It is false if either value is NaN.
  HEDDLE_HOST_DEVICE bool operator<(const candidate& other) const {
    // With || and &&, the compiler makes branches of this.
    return (int{value < other.value} | (int{value == other.value} & int{index < other.index})) != 0;
  }

 private:
  static constexpr Index no_index = std::numeric_limits<Index>::max();
};

/// A sorted list of the `count` least candidates that a group of lanes has been offered. Ties go to the lower index and
/// a NaN never enters, so the result does not depend on the order of the offers.
///
/// Each lane constructs its own object, and those of a group make up one list. All 32 lanes of the warp call each
/// member together, with the same count. There is no barrier beyond the warp.
///
/// - A list of up to 32 lies in registers, with place l in lane l of the group, and takes candidates by insertion. The
///   group must have at least `count` lanes.
/// - A longer list needs the whole warp, and buffer_size() items of shared memory that no other warp uses. It collects
///   candidates there and sorts them in batches.
///
/// @tparam Real The type of the values: float or double.
/// @tparam Index The integer type of the indices.
///
/// ```cpp
/// #include <heddle/warp/top_k.cuh>
///
/// // The columns of the 8 least values of each row of n, with a block of 32 threads for each row.
/// __global__ void eight_least(const float* x, int n, int* columns) {
///   const float* row = x + std::size_t{blockIdx.x} * n;
///   const int lane = threadIdx.x;
///   heddle::warp::top_k<float> list(8);
///   for (int j = lane; j - lane < n; j += 32) list.offer({j < n ? row[j] : NAN, j});
///   list.finish();
///   list.for_each([&](int place, heddle::warp::candidate<float> each) {
///     columns[blockIdx.x * 8 + place] = each.is_empty() ? -1 : each.index;
///   });
/// }
/// ```
template <class Real, class Index = int>
class top_k {
 public:
  /// What the list takes and holds.
  using item = candidate<Real, Index>;

  /// How many items of shared memory a warp needs for a list of `count`. It is 0 for a count of up to 32.
  static HEDDLE_HOST_DEVICE constexpr int buffer_size(int count) {
    if (count <= detail::warp_size) return 0;
    int size = 4 * detail::warp_size;
    while (2 * size < 3 * count) size *= 2;
    return size;
  }

  /// An empty list of `count` places for each group of adjacent lanes. `buffer` is the warp's shared memory, if the
  /// count needs any.
  HEDDLE_DEVICE explicit top_k(int count, lane_group group = {detail::warp_size}, item* buffer = nullptr)
      : count_(count), lanes_(group.lanes), buffer_(buffer) {}

  /// Takes up a whole warp's list of up to 32 again, from the item that for_each() gave each lane. A warp can thus keep
  /// many lists in memory, and work on one at a time. Lanes from `count` on pass an empty item.
  static HEDDLE_DEVICE top_k resume(int count, const item& own) { return top_k(own, count); }

  /// A bound for pruning: only a candidate that is less than this can enter. After finish(), it is the item in the
  /// list's last place. Before that, it may lag behind the offers if the list is longer than 32.
  [[nodiscard]] HEDDLE_DEVICE const item& last() const { return last_; }

  /// Each lane offers one candidate. A lane with none offers an empty one, or a NaN.
  HEDDLE_DEVICE void offer(const item& own) { is_long() ? collect(own) : insert(own); }

  /// Each lane offers N values at once, which is faster than one by one. It takes them least first, and stops at the
  /// first that cannot enter. For each that it takes, `make(n, values[n])` returns the candidate, which must have that
  /// value or be empty. The array is overwritten.
  ///
  /// Pad the array with NaN, since +inf can enter. Let the indices rise with n, as a lane takes equal values in that
  /// order. Lanes call `make` on their own, so it must not shuffle.
  template <int N, class Make>
  HEDDLE_DEVICE void offer(Real (&values)[N], const Make& make) {
    offer_up_to(values, [&] { return last_.value; }, make);
  }

  /// The same for values that only stand for the candidates' own, such as squares of distances. `bound()` returns the
  /// greatest such value that can still enter, which it works out from last(). `make` returns the candidate with its
  /// true value.
  template <int N, class Bound, class Make>
  HEDDLE_DEVICE void offer_up_to(Real (&values)[N], const Bound& bound, const Make& make) {
#pragma unroll 1
    while (true) {
      Real least = values[0];
#pragma unroll
      for (const Real each : values) least = std::fmin(least, each);
      const bool may_enter = least <= bound();
      if (!detail::any_lane(may_enter)) return;
      int at = 0;
#pragma unroll
      for (int n = N - 1; n >= 0; --n) at = values[n] == least ? n : at;
#pragma unroll
      for (int n = 0; n < N; ++n) values[n] = n == at ? detail::not_a_number<Real> : values[n];
      offer(may_enter ? make(at, least) : item{});
    }
  }

  /// Puts the list in order. Call it between the offers and for_each() or replace(). More offers may follow.
  HEDDLE_DEVICE void finish() {
    if (is_long() && !is_sorted_) sort();
  }

  /// Calls `visit(place, item)` for each place from 0 to `count - 1`, in one of the group's lanes. Places that no
  /// candidate filled come last, and have empty items.
  template <class Visit>
  HEDDLE_DEVICE void for_each(const Visit& visit) const {
#pragma unroll 1
    for (int place = lane(); place < count_; place += detail::warp_size) visit(place, at(place));
  }

  /// Replaces each item by `change(item)` and ranks them anew, as when exact values take the place of estimates. All 32
  /// lanes call `change` together, some with an empty item. Call finish() again before reading the list.
  template <class Change>
  HEDDLE_DEVICE void replace(const Change& change) {
    item changed;
#pragma unroll 1
    for (int first = 0; first < count_; first += detail::warp_size) {
      const int place = first + lane();
      changed = change(place < count_ ? at(place) : item{});
      if (is_long() && place < count_) buffer_[place] = changed < item{} ? changed : item{};
    }
    own_ = last_ = {};
    used_ = count_;
    is_sorted_ = false;
    if (!is_long()) insert(changed);
  }

 private:
  friend detail::top_k_access;
  static constexpr int min_votes_to_sort = 10;

  HEDDLE_DEVICE top_k(const item& own, int count)
      : own_(own), last_(permute(own, count - 1)), count_(detail::smaller(count, detail::warp_size)) {}

  [[nodiscard]] HEDDLE_DEVICE bool is_long() const { return count_ > detail::warp_size; }
  [[nodiscard]] HEDDLE_DEVICE int lane() const { return detail::lane_id() & (lanes_ - 1); }
  [[nodiscard]] HEDDLE_DEVICE item at(int place) const { return is_long() ? buffer_[place] : own_; }

  /// Each group takes one candidate in each round, or all at once if they are many.
  HEDDLE_DEVICE void insert(item offered) {
    const int first_lane = detail::lane_id() - lane();
    const unsigned group = detail::all_lanes >> (detail::warp_size - lanes_) << first_lane;
#pragma unroll 1
    for (unsigned votes = 0; (votes = __ballot_sync(detail::all_lanes, int{offered < last_})) != 0;) {
      if (__popc(votes) >= min_votes_to_sort && count_ > 2) {
        own_ = sort_and_merge(own_, offered < last_ ? offered : item{}, lanes_);
        offered = {};
      } else {
        const int source = __ffs(static_cast<int>(votes & group)) - 1;
        const item next = permute(offered, source);
        const item before = permute(own_, detail::lane_id() - 1);
        const bool shifts = next < before;
        const bool changes = next < own_;
        if (source >= 0 && changes) own_ = lane() > 0 && shifts ? before : next;
        if (source == detail::lane_id()) offered = {};
      }
      last_ = permute(own_, first_lane + count_ - 1);
    }
  }

  /// The lesser half of a group's sorted items and its offered ones, in order, by a bitonic network.
  static __device__ __noinline__ item sort_and_merge(item sorted, item offered, int lanes) {
    const int lane = detail::lane_id() & (lanes - 1);
    const auto exchange = [&](const item& own, int gap, bool rises) {
      const item other = permute(own, detail::lane_id() ^ gap);
      return (other < own) == (((lane & gap) == 0) == rises) ? other : own;
    };
#pragma unroll
    for (int level = 1; level <= 5; ++level) {
      if (1 << level > lanes) break;
#pragma unroll
      for (int bit = level - 1; bit >= 0; --bit) offered = exchange(offered, 1 << bit, (lane >> level & 1) != 0);
    }
    item least = offered < sorted ? offered : sorted;
#pragma unroll
    for (int gap = detail::warp_size / 2; gap > 0; gap /= 2) {
      if (gap < lanes) least = exchange(least, gap, true);
    }
    return least;
  }

  HEDDLE_DEVICE void collect(const item& offered) {
    const unsigned votes = __ballot_sync(detail::all_lanes, int{offered < last_});
    if (votes == 0) return;
    if (used_ + __popc(votes) > buffer_size(count_)) sort();
    const unsigned own_bit = 1U << detail::lane_id();
    if ((votes & own_bit) != 0) buffer_[used_ + __popc(votes & (own_bit - 1))] = offered;
    used_ += __popc(votes);
    is_sorted_ = false;
  }

  HEDDLE_DEVICE void sort() {
    sort_buffer(buffer_, used_, count_);
    used_ = count_;
    last_ = buffer_[count_ - 1];
    is_sorted_ = true;
    __syncwarp();
  }

  /// A bitonic sort of the used items, and of empty ones up to a power of two that is at least `count`.
  static __device__ __noinline__ void sort_buffer(item* items, int used, int count) {
    __builtin_assume(__isShared(items));
    const int size = 1 << (32 - __clz(detail::larger(used, count) - 1));
    __syncwarp();
    for (int place = used + detail::lane_id(); place < size; place += detail::warp_size) items[place] = {};
    for (int run = 2; run <= size; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2) {
        __syncwarp();
#pragma unroll 2
        for (int pair = detail::lane_id(); pair < size / 2; pair += detail::warp_size) {
          const int low = 2 * pair - (pair & (gap - 1));
          const item one = items[low];
          const item other = items[low + gap];
          if ((other < one) != ((low & run) == 0)) continue;
          items[low] = other;
          items[low + gap] = one;
        }
      }
    }
    __syncwarp();
  }

  item own_, last_;
  int count_;
  int lanes_ = detail::warp_size;
  item* buffer_ = nullptr;
  int used_ = 0;
  bool is_sorted_ = false;
};

}  // namespace heddle::warp

namespace heddle::detail {

struct top_k_access {
  /// A long list's last() lags behind the offers. This brings it up to date once there have been enough to fill it.
  template <class List>
  static HEDDLE_DEVICE void finish_if_full(List& list) {
    if (list.is_long() && list.used_ >= list.count_) list.finish();
  }
};

}  // namespace heddle::detail
