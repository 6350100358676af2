#pragma once

#include <heddle/block/shared_tile.cuh>
#include <heddle/detail/gated_linear/problem.cuh>
#include <heddle/warp/layer_norm.cuh>

namespace heddle::detail {

/// What a norm does to a row before its gamma and beta, given each of Lanes lanes' moments of the row. All 32 lanes
/// call.
template <int Lanes, class T, class Real>
HEDDLE_DEVICE thread::standardizer<Real> standardizer_for(const row_norm<T>& norm, const thread::moments<Real>& own) {
  if (norm.kind == norm_kind::none) return {};
  return warp::layer_norm<Lanes>(norm.kind == norm_kind::rms ? own.about_zero() : own, norm.eps);
}

/// The rare, slow way: one thread measures a row in global memory, about its first value and then about its mean. A row
/// whose `found_scale` is extreme is rescaled meanwhile. `is_constant` tells whether all its values are their mean.
template <class Input, class Real>
HEDDLE_DEVICE thread::standardizer<Real> measure_slowly(const Input& input, index_t row, Real found_scale,
                                                        bool* is_constant = nullptr) {
  const Real factor = rescaling_for(found_scale);
  const auto x = input.x[row];
  const bool centres = input.norm.kind == norm_kind::layer;
  const Real share = fast_divide(Real{1}, static_cast<Real>(x.size));
  Real mean = centres ? convert<Real>(x[0]) * factor : 0;
  Real variance = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    Real sum = 0;
    Real squares = 0;
#pragma unroll 1
    for (index_t k = 0; k < x.size; ++k) {
      const Real gap = convert<Real>(x[k]) * factor - mean;
      sum += gap;
      squares += gap * gap;
    }
    mean += centres && pass == 0 ? sum * share : 0;
    variance = squares * share;
  }
  if (is_constant != nullptr) *is_constant = variance == 0;
  thread::standardizer<Real> result;
  result.mean = mean * fast_divide(Real{1}, factor);
  // Scaled down, eps may underflow, which only matters if it is all there is.
  const Real of_scale = variance == 0 ? 1 : factor;
  result.scale = inverse_root(variance + input.norm.eps * of_scale * of_scale) * of_scale;
  return result;
}

/// Pushes the first `used` values, which may be none.
template <class Real, int N>
HEDDLE_DEVICE void push_some(thread::moments<Real>& moments, const Real (&values)[N], int used) {
  if (used == N) {
    moments.push(values);
  } else if (used > 0) {
    moments.push(values, used);
  }
}

/// A norm's gamma and beta for a packet of inputs. Past the last input they are 0, and so is the result.
template <class T>
struct alignas(packet_bytes) norm_packet {
  using real = accumulator_t<T>;
  static constexpr int wide = packet_size<T>;
  real gamma[wide], beta[wide];

  template <bool IsPacked = false>
  static HEDDLE_DEVICE norm_packet of(const row_norm<T>& norm, index_t first, int used) {
    norm_packet result;
    norm.gamma.template read<IsPacked>(first, used, result.gamma);
    norm.beta.template read<IsPacked>(first, used, result.beta);
    return result;
  }

  template <class Out>
  [[nodiscard]] HEDDLE_DEVICE thread::packet<Out, wide> apply(const thread::packet<T>& x,
                                                              const thread::standardizer<real>& row) const {
    real normed[wide];
#pragma unroll
    for (int i = 0; i < wide; ++i) normed[i] = (convert<real>(x[i]) - row.mean) * (row.scale * gamma[i]) + beta[i];
    return thread::pack<Out>(normed);
  }
};

/// Normalises the rows of A in a main loop, in shared memory. Each warp of a warpgroup takes 16 rows.
template <class T>
class tile_norm {
  using real = accumulator_t<T>;
  using a_tile = block::shared_tile<T, 64>;
  static constexpr int wide = packet_size<T>;
  static constexpr int piece = packet_size<real>;
  static constexpr int pieces = 2 * wide / piece;  ///< of a norm_packet

 public:
  /// The bytes of a table of gammas and betas for each step.
  static constexpr int step_bytes = 8 * sizeof(norm_packet<T>);

  /// The whole block fills a table in shared memory for the first `steps` steps, and a barrier follows.
  HEDDLE_DEVICE tile_norm(void* table, int steps, const normed_rows<T>& input)
      : table_(static_cast<thread::packet<real>*>(table)), steps_(steps) {
#pragma unroll 1
    for (int k = thread_id(); k < steps * a_tile::depth; k += static_cast<int>(blockDim.x)) {
      // Each 16 bytes of the eight lanes' packets lie together, in distinct banks.
      const int i = k % wide;
      real* const first =
          reinterpret_cast<real*>(table_ + (k / a_tile::depth * pieces + i / piece) * 8 + k / wide % 8) + i % piece;
      first[0] = k < input.x.columns ? input.norm.gamma[k] : 0;
      first[8 * wide] = k < input.x.columns ? input.norm.beta[k] : 0;
    }
  }

  /// Measures the tile's rows, unless they are those of the tile before. Two lanes share a row.
  template <class Tile>
  HEDDLE_DEVICE void measure(Tile& tile, const normed_rows<T>& input) {
    const int row = thread_id() % warpgroup_size / 2;
    thread::moments<real> moments;
    const auto push = [&](const a_tile& a, int step) {
      constexpr int count = a_tile::depth / 2;
      const int first = thread_id() % 2 * count;
      real values[count];
#pragma unroll
      for (int k = 0; k < count; k += wide) {
        const auto raw = thread::packet<T>::load(&a(row, first + k));
#pragma unroll
        for (int i = 0; i < wide; ++i) values[k + i] = convert<real>(raw[i]);
      }
      push_some(moments, values, count_before(input.x.columns, index_t{step} * a_tile::depth + first, count));
    };
    if (!tile.scan(push)) return;
    own_ = standardizer_for<2>(input.norm, moments);
    if (is_extreme(own_.scale) && tile.first_row() + row < input.x.rows.size)
      own_ = measure_slowly(input, tile.first_row() + row, own_.scale);
    __syncwarp();
  }

  /// Rewrites one step. Eight lanes share a row, so that each needs few of the gammas and betas.
  HEDDLE_DEVICE void apply(a_tile& a, int step, const normed_rows<T>& input) const {
    const int k = thread_id() % 8 * wide;
    const int first_row = thread_id() % warpgroup_size / warp_size * 16;
    const int team = thread_id() % warp_size / 8;
    thread::packet<T> raw[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) raw[i] = thread::packet<T>::load(&a(first_row + 4 * i + team, k));
    norm_packet<T> norm;
    if (step < steps_) {
      thread::packet<real> staged[pieces];
#pragma unroll
      for (int i = 0; i < pieces; ++i) staged[i] = table_[(step * pieces + i) * 8 + thread_id() % 8];
      memcpy(static_cast<void*>(&norm), static_cast<const void*>(staged), sizeof norm);
    } else {
      const index_t first = index_t{step} * a_tile::depth + k;
      norm = norm_packet<T>::of(input.norm, first, count_before(input.x.columns, first, wide));
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      norm.template apply<T>(raw[i], warp::permute(own_, 2 * (4 * i + team))).store(&a(first_row + 4 * i + team, k));
    }
  }

 private:
  thread::packet<real>* table_;
  int steps_;
  thread::standardizer<real> own_;
};

}  // namespace heddle::detail
