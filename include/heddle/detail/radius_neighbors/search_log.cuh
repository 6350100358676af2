#pragma once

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
  static constexpr int at_once = 8;

 public:
  static constexpr int batch_size = warp::radius_search<float>::batch_size;

  struct storage {
    record records[at_once];
  };

  search_log() = default;

  /// The quota is about one and a half times what an even cloud with that many edges needs.
  search_log(spare_memory& memory, index_t rows, index_t edges)
      : quota_(round_up(20 + count_before(edges / rows / 2, 0, 128), at_once)) {
    const index_t warps = ceil_div<index_t>(rows, search_threads) * search_warps;
    lengths_ = memory.take<int>(warps);
    records_ = memory.take<record>(warps * quota_);
    if (!memory.is_whole()) *this = {};
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool exists() const { return quota_ > 0; }

  /// All 32 lanes call each member.
  class writer {
   public:
    HEDDLE_DEVICE explicit writer(const search_log& log) : log_(log) {}

    template <class Batch>
    HEDDLE_DEVICE void add(const Batch& batch, unsigned slots) {
      if (!any_lane(slots != 0) || length_ > log_.quota_ || ++length_ > log_.quota_) return;
      record& next = log_.own_records()[length_ - 1];
      if (lane_id() < batch_size) next.columns[lane_id()] = batch.index_in(lane_id());
      next.slots[lane_id()] = slots;
    }

    HEDDLE_DEVICE void finish() const {
      if (log_.exists() && lane_id() == 0) log_.lengths_[search_warp()] = length_;
    }

   private:
    const search_log& log_;
    int length_ = 0;
  };

  /// Whether this warp's is.
  [[nodiscard]] HEDDLE_DEVICE bool is_whole() const { return exists() && lengths_[search_warp()] <= quota_; }

  /// Calls visit(column) for each of a lane's edges, and after_batch() in all lanes together.
  template <class Visit, class After>
  HEDDLE_DEVICE void replay(storage& shared, const Visit& visit, const After& after_batch) const {
    constexpr int packets = sizeof(record) / packet_bytes;
    const int length = lengths_[search_warp()];
#pragma unroll 1
    for (int n = 0; n < length; ++n) {
      if (n % at_once == 0) {
        __syncwarp();
#pragma unroll
        for (int first = 0; first < at_once * packets; first += warp_size) {
          if (n + (first + lane_id()) / packets >= length) break;
          reinterpret_cast<uint4*>(shared.records)[first + lane_id()] =
              reinterpret_cast<const uint4*>(own_records() + n)[first + lane_id()];
        }
        __syncwarp();
      }
      const record& next = shared.records[n % at_once];
      const unsigned slots = next.slots[lane_id()];
      int columns[batch_size];
#pragma unroll
      for (int slot = 0; slot < batch_size; ++slot) columns[slot] = next.columns[slot];
#pragma unroll
      for (int slot = 0; slot < batch_size; ++slot) {
        if ((slots >> slot & 1) != 0) visit(columns[slot]);
      }
      after_batch();
    }
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE record* own_records() const { return records_ + search_warp() * quota_; }

  int quota_ = 0;
  int* lengths_ = nullptr;
  record* records_ = nullptr;
};

}  // namespace heddle::detail
