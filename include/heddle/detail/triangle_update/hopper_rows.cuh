#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/warpgroup_matmul.cuh>
#include <heddle/core/divisor.cuh>
#include <heddle/detail/common/planes.cuh>
#include <heddle/detail/triangle_update/gated_problem.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/all_reduce.cuh>
#include <heddle/warp/permute.cuh>

// How the Hopper kernel moves a thread's two rows between global memory and registers. In a row_set each row is
// contiguous and moves in packets; in a plane_set the two rows are neighbours, and move as a pair for each column.

namespace heddle::detail {

/// A thread's two rows of a tile. One that does not exist stands in for one that does, and is not stored.
struct row_pair {
  unsigned row[2];
  bool exists[2];

  /// Tiles run over the lines as if padded like a plane's, so that a warp's 16 rows never straddle two.
  HEDDLE_DEVICE row_pair(const row_range& rows, const divisor& by_pitch, unsigned position) {
    const auto narrow = [](index_t value) { return static_cast<unsigned>(value); };
    const auto [line, place] = by_pitch.divide(position);
    const unsigned first = narrow(rows.first + line * rows.line + place);
    exists[0] = narrow(place) < narrow(rows.line) && first < narrow(rows.end);
    exists[1] = exists[0] && narrow(place) + 1 < narrow(rows.line);
    row[0] = exists[0] ? first : narrow(rows.first);
    row[1] = exists[1] ? first + 1 : row[0];
  }
};

/// The kernel is short of issue slots, so it numbers its rows, and measures from plane to plane, in 32 bits.
inline constexpr index_t hopper_max_rows = index_t{1} << 29;

template <class T, class Rows>
HEDDLE_DEVICE T* at_column(T* row, const Rows& rows, int column) {
  using byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  const auto step = static_cast<unsigned>((is_plane_set<Rows> ? rows.stride : 1) * sizeof(T));
  return reinterpret_cast<T*>(reinterpret_cast<byte*>(row) + std::uint64_t{step} * static_cast<unsigned>(column));
}

/// A norm's gamma and beta in shared memory, with zeros past the last input.
template <int Depth>
struct staged_norm {
  alignas(packet_bytes) float gamma[Depth];
  alignas(packet_bytes) float beta[Depth];

  template <class Input>
  HEDDLE_DEVICE void load(const Input& input) {
    for (int k = thread_id(); k < Depth; k += static_cast<int>(blockDim.x)) {
      gamma[k] = k < input.x.columns ? input.norm.gamma[k] : 0;
      beta[k] = k < input.x.columns ? input.norm.beta[k] : 0;
    }
  }
};

/// Asks L2 for the rows of a tile that will be loaded later, if they are adjacent. All 32 lanes call.
template <class Rows>
HEDDLE_DEVICE void prefetch_rows(const Rows& x, const row_pair& own) {
  if constexpr (is_plane_set<Rows>) {
    // The warp whose rows start a line of the cache asks for it, in every plane.
    const auto* first = x[warp::permute(own.row[0], 0)].data;
    if (!is_aligned(first, 128)) return;
#pragma unroll 1
    for (int k = lane_id(); k < static_cast<int>(x.columns); k += warp_size) prefetch(at_column(first, x, k));
  } else if (x.rows.rank == 1 && x.rows.stride[0] == x.columns) {
    // Such a request takes a lane at a time, so the first asks for the whole warp.
    const int rows = __popc(__ballot_sync(all_lanes, lane_id() % 2 == 0 ? own.exists[0] : own.exists[1])) / 2;
    const int bytes = rows * static_cast<int>(x.columns * sizeof *x.data);
    if (lane_id() == 0 && rows > 0) prefetch_range(x.data + own.row[0] * x.columns, bytes);
  }
}

/// A thread's part of two rows, whose width is a multiple of Run. Constructing it only starts the loads.
template <class Matmul, int Run, class Input>
class loaded_rows {
  using X = typename decltype(Input::x)::element;
  static constexpr bool in_planes = is_plane_set<decltype(Input::x)>;
  static constexpr int count = Matmul::own_inputs;

 public:
  HEDDLE_DEVICE loaded_rows(const Input& input, const row_pair& own) : input_(input) {
    const X* first = at_column(input.x[own.row[0]].data, input.x, Matmul::column(0));
    const X* second = at_column(input.x[own.row[1]].data, input.x, Matmul::column(0));
#pragma unroll
    for (int i = 0; i < count; i += Run) {
      if (Matmul::column(i) >= columns()) continue;
      if constexpr (in_planes) {
#pragma unroll
        for (int j = 0; j < Run; ++j) raw_[i + j] = thread::packet<X, 2>::load(at_column(first, input.x, 4 * i + j));
      } else {
        raw_[i / Run * 2] = thread::packet<X, Run>::load(first + 4 * i);
        raw_[i / Run * 2 + 1] = thread::packet<X, Run>::load(second + 4 * i);
      }
    }
  }

  template <bool HasSpareRegisters>
  HEDDLE_DEVICE void normalize(typename Matmul::input& to, const staged_norm<4 * count>& norm) {
    // Keeping a row's deviations saves two instructions on each, but wide rows leave registers for one row's or none.
    constexpr int cached_rows = HasSpareRegisters ? 2 - int{count > 32} : 0;
    const measured_row first = measure(0);
    const measured_row second = measure(1);
    if constexpr (cached_rows < 2) {
#pragma unroll
      for (auto& each : raw_) fence_registers(each);
    }
#pragma unroll
    for (int i = 0; i < count; i += 4) {
      const auto gamma = thread::packet<float>::load(norm.gamma + Matmul::column(i));
      const auto beta = thread::packet<float>::load(norm.beta + Matmul::column(i));
      const auto normed = [&](int r, int j) {
        const measured_row& row = r == 0 ? first : second;
        if (r >= cached_rows) return (value(r, i + j) - row.true_mean) * (row.true_scale * gamma[j]) + beta[j];
        return std::fma(row.deviations[i + j], row.scale, -row.mean * row.scale) * gamma[j] + beta[j];
      };
#pragma unroll
      for (int j = 0; j < 4; ++j) to.set(j % 2, i + j / 2 * 2, normed(j % 2, j / 2 * 2), normed(j % 2, j / 2 * 2 + 1));
    }
  }

 private:
  /// Deviations from a row's first value give both moments in one pass, and are exactly 0 for a constant row. That
  /// value lies within sqrt(columns) standard deviations of the mean, so the variance loses few bits.
  ///
  /// The kernel has no registers for a slow branch that would measure a row again. Instead the deviations are taken
  /// times the norm's `prescale`, which costs nothing and widens their range.
  struct measured_row {
    float deviations[count];
    float mean, scale;            ///< of the deviations
    float true_mean, true_scale;  ///< of the values
  };

  [[nodiscard]] HEDDLE_DEVICE measured_row measure(int r) const {
    const auto& norm = input_.norm;
    const bool centres = norm.kind == norm_kind::layer;
    const float share = fast_divide(1.0F, static_cast<float>(columns()));
    const float origin = warp::permute<4>(centres ? value(r, 0) * norm.prescale : 0, 0);
    measured_row row;
    float sum = 0;
    float squares = 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      row.deviations[i] = std::fma(value(r, i), norm.prescale, Matmul::column(i / Run * Run) < columns() ? -origin : 0);
      sum += row.deviations[i];
      squares += row.deviations[i] * row.deviations[i];
    }
    sum = warp::all_sum<4>(sum);
    row.mean = centres ? sum * share : 0;
    const float variance = warp::all_sum<4>(squares) * share - row.mean * row.mean;
    // The product turns an overflow into NaN, where a scale of 0 would pass for a result.
    row.scale = norm.kind == norm_kind::none ? 1 : inverse_root(variance + norm.prescaled_eps) + 0 * variance;
    row.true_mean = (origin + row.mean) * norm.inverse_prescale;
    row.true_scale = row.scale * norm.prescale;
    return row;
  }

  [[nodiscard]] HEDDLE_DEVICE int columns() const { return static_cast<int>(input_.x.columns); }

  [[nodiscard]] HEDDLE_DEVICE float value(int r, int i) const {
    return convert<float>(in_planes ? raw_[i][r] : raw_[i / Run * 2 + r][i % Run]);
  }

  const Input& input_;
  std::conditional_t<in_planes, thread::packet<X, 2>[count], thread::packet<X, Run>[2 * count / Run]> raw_;
};

/// Stores a thread's part of a tile: `columns` outputs are left, a multiple of Run, and `to` points at its first. A row
/// that is not `unmasked` gets zeros.
template <class Matmul, int Run, class Rows, class Y>
HEDDLE_DEVICE void store_rows(const Rows& y, Y* const (&to)[2], const row_pair& own, const bool (&unmasked)[2],
                              int columns, const float (&outputs)[2][Matmul::own_columns]) {
#pragma unroll
  for (int c = 0; c < Matmul::own_columns; c += Run) {
    const bool has_run = Matmul::column(c) < columns;
    if constexpr (is_plane_set<Rows>) {
#pragma unroll
      for (int j = 0; j < Run; ++j) {
        const unsigned mask_bits = (unmasked[0] ? 0xffffU : 0) | (unmasked[1] ? 0xffff0000U : 0);
        const unsigned pair = pack_pair<Y>(outputs[0][c + j], outputs[1][c + j]) & mask_bits;
        if (has_run && own.exists[0]) *reinterpret_cast<unsigned*>(at_column(to[0], y, 4 * c + j)) = pair;
      }
    } else {
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        float run[Run];
#pragma unroll
        for (int j = 0; j < Run; ++j) run[j] = outputs[r][c + j];
        const auto rounded = unmasked[r] ? thread::pack<Y>(run) : thread::packet<Y, Run>{};
        if (has_run && own.exists[r]) rounded.store(to[r] + 4 * c);
      }
    }
  }
}

}  // namespace heddle::detail
