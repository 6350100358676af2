#pragma once

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/common/row_teams.cuh>
#include <heddle/detail/gated_linear/tile_norm.cuh>

// Copies of rows that the main loop reads at full speed: aligned, of its type, and normalised.

namespace heddle::detail {

/// Rows in scratch start on 16 bytes. Long ones start a line of the cache, so that a tile's 128 bytes never straddle
/// two.
template <class T>
constexpr index_t scratch_pitch(index_t columns) {
  return round_up<index_t>(columns, packet_size<T> * (columns >= 64 * packet_size<T> ? 8 : 1));
}

/// A matrix in scratch with such rows. It is empty if the scratch was not wanted, or not to be had.
template <class T>
class HEDDLE_PER_MODULE scratch_rows {
 public:
  scratch_rows(gpu_context& call, index_t rows, index_t columns, bool is_wanted, bool is_required = true)
      : memory_(is_required ? call.scratch<T>(is_wanted ? rows * scratch_pitch<T>(columns) : 0)
                            : call.optional_scratch<T>(is_wanted ? rows * scratch_pitch<T>(columns) : 0)),
        matrix_{memory_.get(), rows, columns, scratch_pitch<T>(columns), 1} {}

  explicit operator bool() const { return memory_ != nullptr; }
  [[nodiscard]] const matrix<T>& get() const { return matrix_; }
  [[nodiscard]] matrix<const T> as_const() const {
    return {matrix_.data, matrix_.rows, matrix_.columns, matrix_.row_stride, 1};
  }

  /// These rows if there are any, and else the original that they would have copied, if it has their type.
  template <class Original>
  [[nodiscard]] row_set<const T> or_else(const row_set<const Original>& original) const {
    if constexpr (std::is_same_v<Original, T>) {
      if (memory_ == nullptr) return original;
    }
    return as_rows(as_const());
  }

 private:
  std::unique_ptr<T[], gpu_context::scratch_deleter> memory_;
  matrix<T> matrix_;
};

template <class T, class Out>
struct row_copy {
  normed_rows<T> from;
  row_set<Out> to;
  row_mask<T> mask = {};  ///< rows where it is 0 become zeros, and have a scale of 0
  thread::standardizer<accumulator_t<T>>* standardizers = nullptr;  ///< gets each row's, unless it is null
};

inline constexpr int copy_threads = 256;
inline constexpr int copy_blocks_per_sm = 3;
inline constexpr int copy_packets = 4;  ///< that a thread has in flight

/// A team takes a row. It reads the row once if its registers hold it, and otherwise for each of its passes. IsWhole
/// promises that every array comes in whole, aligned packets, which spares half of the instructions.
template <class T, class Out, bool IsWhole>
static __global__ void __launch_bounds__(copy_threads, min_blocks_per_sm(copy_blocks_per_sm))
    copy_operand_kernel(const __grid_constant__ row_copy<T, Out> copy, row_teams<copy_threads> teams, bool aligned_from,
                        bool aligned_to) {
  using real = accumulator_t<T>;
  constexpr int wide = packet_size<T>;
  constexpr int unrolled = IsWhole ? copy_packets : 1;
  wait_for_previous_kernel();
  launch_dependents();
  const row_set<const T>& x = copy.from.x;
  const row_norm<T>& norm = copy.from.norm;
  const int step = teams.lanes() * wide;
  const int span = copy_packets * step;
  const int first_column = teams.lane() * wide;
  const auto used_of = [](int left) { return IsWhole && left > 0 ? wide : larger(smaller(left, wide), 0); };
  for (index_t first = index_t{blockIdx.x} * teams.rows(); first < x.rows.size;
       first += index_t{gridDim.x} * teams.rows()) {
    const bool exists = first + teams.row() < x.rows.size;
    const index_t row = exists ? first + teams.row() : 0;
    const auto raw_mask = copy.mask.source.fetch(copy.mask.offset(row));
    const strided<const T> from{x[row].data, x.columns, IsWhole ? 1 : x.stride};
    const T first_value = from[0];
    thread::packet<T> raw[copy_packets];
    const auto load = [&](index_t k, int left) {
      thread::pending_packet<T> pending[copy_packets];
#pragma unroll
      for (int i = 0; i < copy_packets; ++i) {
        if constexpr (IsWhole) {
          raw[i] = i * step < left ? thread::packet<T>::load(&from[k] + i * step) : thread::packet<T>{};
        } else {
          pending[i] = {&from[k + i * step], from.stride, used_of(left - i * step), aligned_from};
        }
      }
#pragma unroll
      for (int i = 0; i < copy_packets && !IsWhole; ++i) raw[i] = pending[i].get();
    };

    // Deviations from the row's first value give its mean, which is then exact for a constant row. A row whose variance
    // leaves the range is measured again, times a power of two.
    thread::standardizer<real> standardize;
    real factor = 1;
    const bool fits_registers = x.columns <= span;
    if (fits_registers) load(first_column, count_before(x.columns, first_column, span));
    // Each thread asks L2 for as much of the team's next row as it loads at once.
    const index_t later = row + index_t{gridDim.x} * teams.rows();
    if (later < x.rows.size && from.stride == 1 && first_column * copy_packets < x.columns)
      prefetch(&x[later][first_column * copy_packets]);
    const auto mean_of = [&](real origin, const auto& term) {
      real sum[] = {0};
#pragma unroll 1
      for (index_t k = first_column; k < x.columns; k += span) {
        const int left = count_before(x.columns, k, span);
        if (!fits_registers) load(k, left);
#pragma unroll
        for (int i = 0; i < copy_packets && i * step < left; ++i) {
          real own = 0;
#pragma unroll
          for (int j = 0; j < wide; ++j) {
            if (IsWhole || i * step + j < left) own += term(convert<real>(raw[i][j]) * factor - origin);
          }
          sum[0] += own;
        }
      }
      teams.all_sum(sum);
      return fast_divide(sum[0], static_cast<real>(x.columns));
    };
#pragma unroll 1
    for (int attempt = 0; attempt < 2 && norm.kind != norm_kind::none; ++attempt) {
      const real origin = convert<real>(first_value) * factor;
      const real mean = norm.kind == norm_kind::rms ? 0 : origin + mean_of(origin, [](real gap) { return gap; });
      standardize = {{1, mean, mean_of(mean, [](real gap) { return gap * gap; })}, norm.eps * factor * factor};
      if (attempt == 0) {
        factor = rescaling_for(standardize.scale);
        if (!teams.any(factor != 1)) break;
      } else {
        standardize.mean /= factor;
        standardize.scale *= factor;
      }
    }
    if (!exists) continue;
    const bool is_unmasked = copy.mask.source.decode(raw_mask, 1) != 0;
    if (!is_unmasked) standardize.scale = 0;
    if (copy.standardizers != nullptr && teams.lane() == 0) copy.standardizers[row] = standardize;

    const strided<Out> to{copy.to[row].data, x.columns, IsWhole ? 1 : copy.to.stride};
#pragma unroll 1
    for (index_t k = first_column; k < x.columns; k += span) {
      const int left = count_before(x.columns, k, span);
      if (!fits_registers) load(k, left);
      // Taking the packets from the front lets this loop stay rolled where its body is large.
#pragma unroll unrolled
      for (int i = 0; i < copy_packets; ++i) {
        if (i * step >= left) break;
        const int used = IsWhole ? wide : used_of(left - i * step);
        const auto result =
            norm_packet<T>::template of<IsWhole>(norm, k + i * step, used).template apply<Out>(raw[0], standardize);
        (is_unmasked ? result : thread::packet<Out, wide>{})
            .store_some(&to[k + i * step], to.stride, used, IsWhole || aligned_to);
#pragma unroll
        for (int j = 1; j < copy_packets; ++j) raw[j - 1] = raw[j];
      }
    }
  }
}

template <class T, class Out>
static void copy_operand(gpu_context& call, const row_copy<T, Out>& copy) {
  const row_set<const T>& x = copy.from.x;
  if (x.columns == 0) return;
  // Across contiguous columns, a block takes enough rows to use whole sectors. Few rows are spread over more threads.
  const bool across = x.is_column_major();
  const index_t packets = ceil_div<index_t>(x.columns, packet_size<T>);
  const bool is_small = x.rows.size * packets < index_t{call.device().multiprocessors} * 4 * copy_threads;
  const index_t lanes = larger(ceil_div<index_t>(packets, is_small ? 1 : copy_packets), smaller<index_t>(packets, 2));
  const row_teams<copy_threads> teams(
      across ? smaller<index_t>(lanes, copy_threads / smaller<index_t>(x.rows.size, 16)) : lanes, across);
  const bool aligned_from = aligns_to_packets(x);
  const bool aligned_to = copy.to.rows_align_to(packet_size<T>);
  const bool is_whole = aligned_from && aligned_to && x.columns % packet_size<T> == 0 &&
                        copy.from.norm.gamma.is_packed && copy.from.norm.beta.is_packed;
  call.launch(is_whole ? copy_operand_kernel<T, Out, true> : copy_operand_kernel<T, Out, false>,
              dependent(call, {smaller<index_t>(ceil_div<index_t>(x.rows.size, teams.rows()),
                                                copy_blocks_per_sm * call.device().multiprocessors),
                               copy_threads}),
              copy, teams, aligned_from, aligned_to);
}

}  // namespace heddle::detail
