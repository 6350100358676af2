#pragma once

#include <heddle/detail/triangle_update/gated_problem.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/layer_norm.cuh>

namespace heddle::detail {

/// Brings a block's rows of one input into the tiles of a block::gated_matmul, normalised on the way.
/// Eight lanes share a row, a packet of the tile to each, and each group takes a few rows at once.
template <class Matmul, int Rows, class Operand, class Input>
class normed_input {
  using real = typename Matmul::real;
  using X = typename decltype(Input::x)::element;
  static constexpr int wide = packet_size<Operand>;
  static constexpr int lanes = Matmul::depth / wide;
  static constexpr int groups = Matmul::threads / lanes;
  static constexpr int own_rows = Rows / groups;
  static_assert(Rows % groups == 0, "heddle::gated_linear: the tile has too many columns for its rows");

 public:
  using standardizers = thread::standardizer<real>[Rows];

  /// Rows past the end repeat the last one.
  HEDDLE_DEVICE normed_input(const Input& input, bool aligned, index_t first_row, index_t end_row,
                             standardizers& shared)
      : input_(input), aligned_(aligned), first_row_(first_row), last_row_(end_row - 1), shared_(shared) {}

  [[nodiscard]] HEDDLE_DEVICE index_t chunks() const { return ceil_div<index_t>(input_.x.columns, Matmul::depth); }

  /// Reads the rows once, for their statistics. Those stay within the warp, so no barrier is needed before stage().
  HEDDLE_DEVICE void measure() const {
    thread::moments<real> moments[own_rows];
    for (index_t k = own_offset(); k < input_.x.columns && input_.norm.kind != norm_kind::none; k += Matmul::depth) {
      for_each_row(k, [&](int r, const real(&values)[wide], int used) { moments[r].push(values, used); });
    }
    bool has_extremes = false;
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
      const auto standardize = standardizer_for<lanes>(input_.norm, moments[r]);
      if (thread_id() % lanes == 0) shared_[row(r)] = standardize;
      has_extremes |= is_extreme(standardize.scale);
    }
    __syncwarp();
    if (__any_sync(all_lanes, has_extremes ? 1 : 0) != 0) measure_rescaled();
  }

  HEDDLE_DEVICE void stage(typename Matmul::input_tile& tile, index_t chunk) const {
    const index_t k = chunk * Matmul::depth + own_offset();
    real gamma[wide];
    real beta[wide];
#pragma unroll
    for (int i = 0; i < wide; ++i) {
      gamma[i] = k + i < input_.x.columns ? input_.norm.gamma[k + i] : real{0};
      beta[i] = k + i < input_.x.columns ? input_.norm.beta[k + i] : real{0};
    }
    for_each_row(k, [&](int r, real(&values)[wide], int /*used*/) {
      const auto standardize = shared_[row(r)];
#pragma unroll
      for (int i = 0; i < wide; ++i) values[i] = standardize(values[i]) * gamma[i] + beta[i];
      thread::pack<Operand>(values).store(&tile.x[row(r)][own_offset()]);
    });
  }

 private:
  static HEDDLE_DEVICE int row(int r) { return r * groups + thread_id() / lanes; }
  static HEDDLE_DEVICE int own_offset() { return thread_id() % lanes * wide; }

  /// The rare, slow way, for the rows whose variance left the range.
  HEDDLE_DEVICE void measure_rescaled() const {
#pragma unroll 1
    for (int r = 0; r < own_rows; ++r) {
      const real factor = rescaling_for(shared_[row(r)].scale);
      const auto standardize =
          rescaled_standardizer<lanes>(input_.norm, input_.x[smaller(first_row_ + row(r), last_row_)], factor);
      __syncwarp();
      if (thread_id() % lanes == 0 && factor != 1) shared_[row(r)] = standardize;
    }
    __syncwarp();
  }

  /// Calls visit(r, values, used) with the `used` values of each of this thread's rows from column k on.
  template <class Visit>
  HEDDLE_DEVICE void for_each_row(index_t k, Visit visit) const {
    const int used = static_cast<int>(smaller<index_t>(input_.x.columns - k, wide));
    const X* from[own_rows];
#pragma unroll
    for (int r = 0; r < own_rows; ++r) from[r] = &input_.x[smaller(first_row_ + row(r), last_row_)][k];
    thread::packet<X, wide> raw[own_rows];
    if (aligned_ && used == wide) {
#pragma unroll
      for (int r = 0; r < own_rows; ++r) raw[r] = thread::packet<X, wide>::load(from[r]);
    } else {
#pragma unroll
      for (int r = 0; r < own_rows; ++r)
        raw[r] = thread::packet<X, wide>::load_some(from[r], input_.x.stride, used, false);
    }
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
      real values[wide];
#pragma unroll
      for (int i = 0; i < wide; ++i) values[i] = convert<real>(raw[r][i]);
      visit(r, values, used);
    }
  }

  const Input& input_;
  bool aligned_;
  index_t first_row_, last_row_;
  standardizers& shared_;
};

}  // namespace heddle::detail
