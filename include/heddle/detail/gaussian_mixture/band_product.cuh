#pragma once

#include <heddle/arch/mma.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// A warp's sums of squares of z = W (x - mean) for 128 points, on tensor cores at float accuracy. W is taken in square
/// tiles, a band of them at a time. It needs sm_80.
class band_product {
  using tf32 = tensor_mma<float>;
  static constexpr int own_points = packet_size<float>;
  static constexpr int quarters = 4;  // of a warp's lanes: each has the 8 columns of one product
  static constexpr int steps = 2;     // of 8 of a tile's columns

 public:
  static constexpr int side = 16;

  /// This lane's part of a tile of W, and of the mean.
  struct operands {
    thread::packet<float, 2> columns[steps][2], mean[steps];
  };

  /// The tile's columns are `pitch` apart. Both pointers are aligned to 8 bytes.
  static HEDDLE_DEVICE operands load(const float* tile, int pitch, const float* mean) {
    operands w;
#pragma unroll
    for (int s = 0; s < steps; ++s) {
      const float* own = tile + (own_column(s) * pitch + lane_id() / 4 * 2);
      w.columns[s][0] = thread::packet<float, 2>::load(own);
      w.columns[s][1] = thread::packet<float, 2>::load(own + pitch);
      w.mean[s] = thread::packet<float, 2>::load(mean + own_column(s));
    }
    return w;
  }

  /// Coordinate j of lane l's four points lies in shared memory at x + j * pitch + 4 * l.
  HEDDLE_DEVICE void add(const operands& w, const float* x, int pitch) {
    tf32::a_fragment heads[steps];
    tf32::a_fragment tails[steps];
#pragma unroll
    for (int i = 0; i < 4 * steps; ++i) {
      const tf32_parts parts(w.columns[i / 4][i / 2 % 2][i % 2]);
      heads[i / 4].word[i % 4] = __float_as_uint(parts.head);
      tails[i / 4].word[i % 4] = __float_as_uint(parts.tail);
    }
#pragma unroll
    for (int q = 0; q < quarters; ++q) {
      // Tensor cores add by truncation, which would bias a long sum, so each tile's starts anew.
      float sums[own_points][4] = {};
#pragma unroll
      for (int s = 0; s < steps; ++s) {
        const float* own = x + (own_column(s) * pitch + (8 * q + lane_id() / 4) * own_points);
        const thread::packet<float> coordinates[] = {thread::packet<float>::load(own),
                                                     thread::packet<float>::load(own + pitch)};
#pragma unroll
        for (int p = 0; p < own_points; ++p) {
          tf32::b_fragment head;
          tf32::b_fragment tail;
#pragma unroll
          for (int i = 0; i < 2; ++i) {
            const float centred = coordinates[i][p] - w.mean[s][i];
            head.word[i] = __float_as_uint(centred) & ~0x1fffU;
            tail.word[i] = __float_as_uint(centred - __uint_as_float(head.word[i]));
          }
          tf32::multiply(sums[p], tails[s], head);
          tf32::multiply(sums[p], heads[s], tail);
          tf32::multiply(sums[p], heads[s], head);
        }
      }
#pragma unroll
      for (int i = 0; i < 4 * own_points; ++i) z_[i / 4][q][i % 4] += sums[i / 4][i % 4];
    }
  }

  /// Ends a band, and adds the squares of its rows to the sums of this lane's points.
  HEDDLE_DEVICE void end_band(float (&sums)[own_points]) {
    const int lane = lane_id();
#pragma unroll
    for (int p = 0; p < own_points; ++p) {
      float squares[2 * quarters];
#pragma unroll
      for (int i = 0; i < 2 * quarters; ++i) {
        float (&z)[4] = z_[p][i / 2];
        squares[i] = z[i % 2] * z[i % 2] + z[2 + i % 2] * z[2 + i % 2];
        z[i % 2] = z[2 + i % 2] = 0;
      }
      // Eight lanes have parts of the same eight sums. At each step a lane keeps half of its sums.
#pragma unroll
      for (int remaining = quarters; remaining > 0; remaining /= 2) {
        const bool is_upper = (lane & 4 * remaining) != 0;
#pragma unroll
        for (int i = 0; i < remaining; ++i) {
          const float given = is_upper ? squares[i] : squares[remaining + i];
          squares[i] =
              (is_upper ? squares[remaining + i] : squares[i]) + __shfl_xor_sync(all_lanes, given, 4 * remaining);
        }
      }
      sums[p] += __shfl_sync(all_lanes, squares[0], (lane & 24) + lane % 2 * 4 + lane % 8 / 2);
    }
  }

 private:
  static HEDDLE_DEVICE int own_column(int step) { return 8 * step + lane_id() % 4 * 2; }

  float z_[own_points][quarters][4] = {};
};

}  // namespace heddle::detail
