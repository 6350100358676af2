#pragma once

#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::detail {

inline constexpr int search_threads = 128;
inline constexpr int search_warps = search_threads / warp_size;

HEDDLE_DEVICE index_t search_warp() { return index_t{blockIdx.x} * search_warps + thread_id() / warp_size; }

/// Each lane collects its row's edges in shared memory, and the whole warp writes them out, so that stores coalesce.
class row_lists {
  static constexpr int word = sizeof(int);
  static constexpr int pitch = (warp_size + 1) * word;

 public:
  static constexpr int capacity = warp_size;

  struct storage {
    int entries[search_threads * pitch / word];
  };

  HEDDLE_DEVICE row_lists(storage& shared, const edge_range& room) : shared_(shared), room_(room) {}

  HEDDLE_DEVICE void push(int entry) {
    at(top_) = entry;
    top_ += word;
  }

  /// Where this lane's first entry belongs.
  [[nodiscard]] HEDDLE_DEVICE index_t next_edge() const { return room_.begin; }

  /// Empties the lists that hold more than `most`. Each lane gets an entry, in write(exists, lane of its row, entry).
  template <class Write>
  HEDDLE_DEVICE void drain(int most, const Write& write) {
    const int held = (top_ - bottom()) >> 2;
    unsigned lanes = __ballot_sync(all_lanes, int{held > most});
    if (lanes == 0) return;
    const int fitting = count_before(room_.end, room_.begin, held);
    const int first = bottom() - lane_id() * (pitch - word);
    __syncwarp();
#pragma unroll 1
    while (lanes != 0) {
      const int lane = warp_size - 1 - __clz(static_cast<int>(lanes));
      lanes ^= 1U << lane;
      write(lane_id() < warp::permute(fitting, lane), lane, at(first + lane * pitch));
    }
    __syncwarp();
    if (held > most) {
      room_.begin += held;
      top_ = bottom();
    }
  }

  /// The same for entries that are the columns.
  template <class Column>
  HEDDLE_DEVICE void drain_into(const strided<Column>& columns, int most) {
    Column* const next = &columns[room_.begin];
    const index_t step = lane_id() * columns.stride;
    drain(most, [&](bool exists, int lane, int column) {
      Column* const to = warp::permute(next, lane) + step;
      __builtin_assume(__isGlobal(to));
      if (exists) *to = column;
    });
  }

 private:
  static HEDDLE_DEVICE int bottom() { return thread_id() * pitch; }

  /// Offsets in bytes keep a push to two instructions.
  [[nodiscard]] HEDDLE_DEVICE int& at(int offset) const {
    return *reinterpret_cast<int*>(reinterpret_cast<char*>(shared_.entries) + offset);
  }

  storage& shared_;
  edge_range room_;
  int top_ = bottom();
};

}  // namespace heddle::detail
