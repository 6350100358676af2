#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/detail/logsumexp/line_teams.cuh>
#include <heddle/thread/packet.cuh>

// A thread's share of a line in shared memory, in batches of elements.

namespace heddle::detail {

/// The line. Left to see through its address, the compiler would work it out again for each element.
template <class T>
struct shared_line {
  unsigned address, pitch;  ///< in bytes

  shared_line() = default;
  HEDDLE_DEVICE shared_line(const T& first, int pitch)
      : address(opaque_word(shared_address(&first))), pitch(pitch * sizeof(T)) {}

  [[nodiscard]] HEDDLE_DEVICE shared_line from(int position) const {
    shared_line rest = *this;
    rest.address = opaque_word(address + position * pitch);
    return rest;
  }

  HEDDLE_DEVICE T& operator[](int position) const {
    return *static_cast<T*>(__cvta_shared_to_generic(address + position * pitch));
  }
};

/// Size elements anywhere in a line.
template <int Size>
struct spread_batch {
  static constexpr int size = Size;
  int first, offsets[Size];

  [[nodiscard]] HEDDLE_DEVICE int position(int k) const { return first + offsets[k]; }

  template <class T, class Real>
  HEDDLE_DEVICE void load(const shared_line<T>& line, Real (&values)[Size]) const {
    const shared_line<T> rest = line.from(first);
#pragma unroll
    for (int k = 0; k < Size; ++k) values[k] = convert<Real>(rest[offsets[k]]);
  }

  template <class T, class Real>
  HEDDLE_DEVICE void store(const shared_line<T>& line, const Real (&values)[Size]) const {
    const shared_line<T> rest = line.from(first);
#pragma unroll
    for (int k = 0; k < Size; ++k) rest[offsets[k]] = convert<T>(values[k]);
  }
};

/// An aligned packet of a contiguous line.
template <int Size>
struct packed_batch {
  static constexpr int size = Size;
  int first;

  [[nodiscard]] HEDDLE_DEVICE int position(int k) const { return first + k; }

  template <class T, class Real>
  HEDDLE_DEVICE void load(const shared_line<T>& line, Real (&values)[Size]) const {
    const auto raw = thread::packet<T, Size>::load(&line[first]);
#pragma unroll
    for (int k = 0; k < Size; ++k) values[k] = convert<Real>(raw[k]);
  }

  template <class T, class Real>
  HEDDLE_DEVICE void store(const shared_line<T>& line, const Real (&values)[Size]) const {
    thread::pack<T>(values).store(&line[first]);
  }
};

/// A thread's share of lines of some length, which hold T.
template <class T>
class line_share {
  static constexpr int most = sizeof(T) == 8 ? 4 : 8;

 public:
  /// With `takes_packets`, the lines are contiguous.
  HEDDLE_DEVICE line_share(const line_teams& teams, bool takes_packets, int length)
      : bits_(teams.lane_bits), length_(length), takes_packets_(takes_packets), lane_(held(teams.lane(thread_id()))) {
    const int rotation = teams.rotation(thread_id());
    start_ = held((rotation & -most) << bits_);
#pragma unroll
    for (int k = 0; k < most; ++k) whole_.offsets[k] = held(((k ^ (rotation & (most - 1))) << bits_) + lane_);
  }

  /// Calls visit(batch) for each of its batches in a line.
  template <class Visit>
  HEDDLE_DEVICE void for_each_batch(const shared_line<T>& line, const Visit& visit) const {
    // Wider elements are few enough to be taken one by one at the speed of memory.
    if constexpr (is_16_bit<T>) {
      if (takes_packets_) return for_each_packet(line, visit);
    }
    const int step = most << bits_;
    int done = length_ & -step;
    spread_batch<most> batch = whole_;
    batch.first = start_;
#pragma unroll 1
    for (int left = done; left > 0; left -= step, batch.first += step) {
      if (batch.first >= done) batch.first = 0;
      visit(batch);
    }
    if (done == length_) return;
    if (most > 4 && (length_ & 4 << bits_) != 0) {
      visit(spread_batch<4>{done + lane_, {0, 1 << bits_, 2 << bits_, 3 << bits_}});
      done += 4 << bits_;
    }
    if ((length_ & 2 << bits_) != 0) {
      visit(spread_batch<2>{done + lane_, {0, 1 << bits_}});
      done += 2 << bits_;
    }
#pragma unroll 1
    for (done += lane_; done < length_; done += 1 << bits_) visit(spread_batch<1>{done, {0}});
  }

 private:
  /// The compiler would work it out anew for each line.
  static HEDDLE_DEVICE int held(int value) { return static_cast<int>(opaque_word(value)); }

  /// Single elements are left at both ends.
  template <class Visit>
  HEDDLE_DEVICE void for_each_packet(const shared_line<T>& line, const Visit& visit) const {
    constexpr int wide = packet_size<T>;
    const int head = smaller(static_cast<int>(-line.address % packet_bytes / sizeof(T)), length_);
    const int packed = (length_ - head) & -wide;
#pragma unroll 1
    for (int first = head + lane_ * wide; first < head + packed; first += wide << bits_)
      visit(packed_batch<wide>{first});
#pragma unroll 1
    for (int i = lane_; i < length_ - packed; i += 1 << bits_) visit(spread_batch<1>{i < head ? i : i + packed, {0}});
  }

  int bits_, length_;
  bool takes_packets_;
  int lane_, start_;
  spread_batch<most> whole_;
};

/// In place of that, for lines so short that the loops would cost more than their elements.
template <int Length>
struct whole_line {
  template <class T, class Visit>
  HEDDLE_DEVICE void for_each_batch(const shared_line<T>& /*line*/, const Visit& visit) const {
    spread_batch<Length> batch{};
#pragma unroll
    for (int k = 0; k < Length; ++k) batch.offsets[k] = k;
    visit(batch);
  }
};

}  // namespace heddle::detail
