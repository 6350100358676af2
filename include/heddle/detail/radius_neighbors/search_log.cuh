#pragma once

#include <heddle/arch/shared_address.cuh>
#include <heddle/detail/common/spare_memory.cuh>
#include <heddle/detail/radius_neighbors/row_lists.cuh>
#include <heddle/warp/neighbors.cuh>

namespace heddle::detail {

/// What each warp found while it counted, so that filling the columns takes no second search. Every warp has the same
/// quota of records, and one that needs more has no whole log. A new one is no log at all.
class search_log {
  struct alignas(packet_bytes) record {
    int columns[warp::radius_search<float>::batch_size];
    std::uint16_t slots[warp_size];  ///< for each lane, a bit for each of those that is its edge
  };
  struct alignas(2 * sizeof(int)) row_summary {
    int row, edges;
  };
  static constexpr int at_once = 8;
  static constexpr int max_quota = 144;

 public:
  static constexpr int batch_size = warp::radius_search<float>::batch_size;

  static constexpr int max_row = max_quota * batch_size;

  struct storage {
    record records[at_once];
    int columns[max_row];
  };

  search_log() = default;

  /// The quota is about one and a half times what an even cloud with that many edges needs.
  search_log(spare_memory& memory, index_t rows, index_t edges)
      : quota_(count_before(22 + edges / rows / 2, 0, max_quota)) {
    const index_t warps = ceil_div<index_t>(rows, search_threads) * search_warps;
    lengths_ = memory.take<int>(warps);
    rows_ = memory.take<row_summary>(warps * warp_size);
    records_ = memory.take<record>(warps * quota_);
    if (!memory.is_whole()) *this = {};
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool exists() const { return quota_ > 0; }

  /// All 32 lanes call each member.
  class writer {
   public:
    HEDDLE_DEVICE explicit writer(const search_log& log) : log_(log), records_(log.own_records()) {}

    template <class Batch>
    HEDDLE_DEVICE void add(const Batch& batch, unsigned slots) {
      if (length_ < log_.quota_) {
        record& next = records_[length_];
        next.columns[lane_id() % batch_size] = batch.index_in(lane_id() % batch_size);
        next.slots[lane_id()] = slots;
      }
      length_ = smaller(length_, log_.quota_) + 1;
    }

    HEDDLE_DEVICE void finish(int row, index_t edges) const {
      if (!log_.exists()) return;
      log_.lengths_[search_warp()] = length_;
      log_.rows_[search_warp() * warp_size + lane_id()] = {row, static_cast<int>(edges)};
    }

   private:
    const search_log& log_;
    record* records_;
    int length_ = 0;
  };

  /// Whether this warp's is.
  [[nodiscard]] HEDDLE_DEVICE bool is_whole() const {
    return exists() && every_lane(lengths_[search_warp()] <= quota_);
  }

  /// If this warp's log is whole, writes its rows as far as there is room. They are put together in shared memory
  /// first, since stores to parts of a sector are slow. All 32 lanes call.
  template <class Offset, class Column>
  HEDDLE_DEVICE void replay(storage& shared, const strided<Offset>& offsets, const strided<Column>& columns) const {
    const row_summary own = rows_[search_warp() * warp_size + lane_id()];
    const int length = warp::all_min(lengths_[search_warp()]);  // which tells the compiler that it is uniform
    if (length > quota_) return;
    const Offset begin = offsets[larger(own.row, 0)];
    const int count = own.edges;
    int end = count;
#pragma unroll
    for (int gap = 1; gap < warp_size; gap *= 2) {
      const int before = warp::permute(end, lane_id() - gap);
      if (lane_id() >= gap) end += before;
    }
#pragma unroll 1
    for (int first = 0; first < warp_size;) {
      const int start = end - count - warp::permute(end - count, first);
      const bool fits = lane_id() >= first && start + count <= max_row;
      const int last = first + __popc(__ballot_sync(all_lanes, int{fits}));
      collect(shared, length, fits, start);
      write(shared, first, last, start, fits ? count_before(columns.size, begin, count) : 0, &columns[begin],
            columns.stride);
      first = last;
    }
  }

 private:
  /// Each lane from `first` up to `last` has `count` columns from `start` on. Several rows at once hide the latency.
  template <class Column>
  static HEDDLE_DEVICE void write(const storage& shared, int first, int last, int start, int count, Column* to,
                                  index_t stride) {
    constexpr int rows = 8;
    const int group = lane_id() / rows;
#pragma unroll 1
    for (int lane = first & -rows; lane < last; lane += rows) {
      const int* from[rows];
      Column* into[rows];
      int counts[rows];
#pragma unroll
      for (int n = 0; n < rows; ++n) {
        from[n] = shared.columns + warp::permute(start, lane + n);
        into[n] = from_global_address<Column>(warp::permute(global_address(to), lane + n));
        counts[n] = warp::permute(count, lane + n);
      }
#pragma unroll 1
      for (int at = lane_id(); any_lane(group == lane / rows && at - lane_id() < count); at += warp_size) {
        int values[rows];
#pragma unroll
        for (int n = 0; n < rows; ++n) values[n] = at < counts[n] ? from[n][at] : 0;
#pragma unroll
        for (int n = 0; n < rows; ++n) {
          if (at < counts[n]) into[n][at * stride] = values[n];
        }
      }
    }
  }

  HEDDLE_DEVICE void collect(storage& shared, int length, bool takes_part, int start) const {
    constexpr int packets = sizeof(record) / packet_bytes;
    constexpr int each = at_once * packets / warp_size;
    const auto* const from = reinterpret_cast<const uint4*>(own_records()) + lane_id();
    uint4 ahead[each] = {};
    const auto load = [&](int first) {
#pragma unroll
      for (int n = 0; n < each; ++n) {
        if (first * packets + n * warp_size + lane_id() < length * packets)
          ahead[n] = from[first * packets + n * warp_size];
      }
    };
    shared_stack stack(shared.columns + (takes_part ? start : 0));
    load(0);
#pragma unroll 1
    for (int at = 0; at < length; ++at) {
      if (at % at_once == 0) {
        __syncwarp();
#pragma unroll
        for (int n = 0; n < each; ++n) reinterpret_cast<uint4*>(shared.records)[n * warp_size + lane_id()] = ahead[n];
        load(at + at_once);
        __syncwarp();
      }
      const record& next = shared.records[at % at_once];
      const unsigned slots = takes_part ? next.slots[lane_id()] : 0;
      int columns[batch_size];
#pragma unroll
      for (int slot = 0; slot < batch_size; ++slot) columns[slot] = next.columns[slot];
      stack.push(columns, slots);
    }
    __syncwarp();
  }

  [[nodiscard]] HEDDLE_DEVICE record* own_records() const { return records_ + search_warp() * quota_; }

  int quota_ = 0;
  int* lengths_ = nullptr;
  row_summary* rows_ = nullptr;
  record* records_ = nullptr;
};

}  // namespace heddle::detail
