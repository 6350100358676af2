#pragma once

#include <heddle/arch/shared_address.cuh>
#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::detail {

inline constexpr int search_threads = 128;
inline constexpr int search_warps = search_threads / warp_size;

/// All 32 lanes call. The shuffle lets the compiler keep what follows from it in uniform registers.
HEDDLE_DEVICE index_t search_warp() {
  return index_t{blockIdx.x} * search_warps + warp::permute(thread_id() / warp_size, 0);
}

/// Each lane collects its row's edges in shared memory, and the whole warp writes them out, so that stores coalesce.
class row_lists {
 public:
  static constexpr int capacity = warp_size;

  struct storage {
    int entries[search_threads][capacity + 1];
  };

  HEDDLE_DEVICE row_lists(storage& shared, const edge_range& room)
      : shared_(shared), room_(room), own_(shared.entries[thread_id()]) {}

  HEDDLE_DEVICE void push(int entry) { own_.push(entry); }

  /// Where this lane's first entry belongs.
  [[nodiscard]] HEDDLE_DEVICE index_t next_edge() const { return room_.begin; }

  /// Empties the lists that hold more than `most`. All lanes call write(count, lane of the row, entry) for each, and
  /// the first `count` of them have an entry.
  template <class Write>
  HEDDLE_DEVICE void drain(int most, const Write& write) {
    const int held = own_.size();
    unsigned lanes = __ballot_sync(all_lanes, int{held > most});
    if (lanes == 0) return;
    const int fitting = count_before(room_.end, room_.begin, held);
    const auto* const lists = shared_.entries + (thread_id() - lane_id());
    __syncwarp();
#pragma unroll 1
    while (lanes != 0) {
      const int lane = warp_size - 1 - __clz(static_cast<int>(lanes));
      lanes ^= 1U << lane;
      write(warp::permute(fitting, lane), lane, lists[lane][lane_id()]);
    }
    __syncwarp();
    if (held > most) {
      room_.begin += held;
      own_.clear();
    }
  }

  /// The same for entries that are the columns.
  template <class Column>
  HEDDLE_DEVICE void drain_into(const strided<Column>& columns, int most) {
    Column* const next = &columns[room_.begin];
    const index_t step = lane_id() * columns.stride;
    drain(most, [&](int count, int lane, int column) {
      Column* const to = warp::permute(next, lane) + step;
      __builtin_assume(__isGlobal(to));
      if (lane_id() < count) *to = column;
    });
  }

 private:
  storage& shared_;
  edge_range room_;
  shared_stack<> own_;
};

}  // namespace heddle::detail
