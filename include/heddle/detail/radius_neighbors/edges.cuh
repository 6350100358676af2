#pragma once

#include <heddle/core/callable.cuh>
#include <heddle/detail/common/point_sets.cuh>
#include <heddle/thread/neighbors.cuh>
#include <heddle/warp/permute.cuh>

// Which pairs are edges, and where they go. Every method makes two passes: one counts each row, and one fills it.

namespace heddle::detail {

/// One cutoff, or one for each row.
template <class Real>
struct row_cutoffs {
  Real common = 0;
  strided<const Real> each = {};

  HEDDLE_HOST_DEVICE Real operator[](index_t row) const { return each.data != nullptr ? each[row] : common; }
};

/// The options `where`, `exclude_self` and `half_list`.
template <class Function, bool ExcludesSelf, bool IsHalf>
struct edge_filter {
  static constexpr bool compares_indices = ExcludesSelf || IsHalf;

  Function function;

  /// `side` is negative, 0 or positive as the shift of the pair (i, i) is, by its first nonzero number.
  static HEDDLE_HOST_DEVICE bool leaves_out(int i, int j, int side) {
    const bool drops_own = (ExcludesSelf && side == 0) || (IsHalf && side < 0);
    return IsHalf ? j < i + int{drops_own} : j == (drops_own ? i : -1);
  }

  /// The test exists once for each side, so that a function which only runs on the other is a compile-time error.
  [[nodiscard]] HEDDLE_DEVICE bool keeps_on_device(int i, int j, int side) const {
    bool keeps = !compares_indices || !leaves_out(i, j, side);
    if constexpr (!is_absent<Function>) keeps = keeps && function(index_t{i}, index_t{j});
    return keeps;
  }

  [[nodiscard]] bool keeps_on_host(int i, int j, int side) const {
    bool keeps = !compares_indices || !leaves_out(i, j, side);
    if constexpr (!is_absent<Function>) keeps = keeps && function(index_t{i}, index_t{j});
    return keeps;
  }
};

/// The outputs. Those that were left out are null, and HasGeometry is false if all three of the last were.
template <class Real, class Offset, class Column, class Shift, bool HasGeometry>
struct edge_outputs {
  static constexpr bool has_geometry = HasGeometry;

  strided<Offset> offsets;
  strided<Column> columns;
  strided<Real> distances;
  matrix<Real> displacements;
  matrix<Shift> shifts;

  /// The part of a row that there is room for, whatever the offsets hold.
  [[nodiscard]] HEDDLE_HOST_DEVICE edge_range room_for(index_t row) const {
    return {larger<index_t>(offsets[row], 0), smaller<index_t>(offsets[row + 1], columns.size)};
  }

  void write(index_t edge, const spatial_index<Real>& index, const spatial_query<Real>& query,
             const neighbor<Real>& found) const {
    columns[edge] = found.index;
    if (distances.data != nullptr) distances[edge] = std::sqrt(found.squared_distance);
    const cell_shift shift = shifts.data != nullptr ? index.shift(query, found) : cell_shift{};
    for (int k = 0; k < 3; ++k) {
      if (k < displacements.columns) displacements(edge, k) = found.displacement[k];
      if (k < shifts.columns) shifts(edge, k) = shift[k];
    }
  }

  /// The same for adjacent edges, which the first `count` lanes hold. All 32 lanes call.
  HEDDLE_DEVICE void write_run(index_t first, int count, const spatial_index<Real>& index,
                               const spatial_query<Real>& query, const neighbor<Real>& found) const {
    const cell_shift shift = shifts.data != nullptr ? index.shift(query, found) : cell_shift{};
    if (lane_id() < count) {
      columns[first + lane_id()] = found.index;
      if (distances.data != nullptr) distances[first + lane_id()] = std::sqrt(found.squared_distance);
    }
    if (displacements.data != nullptr) write_vectors(displacements, first, count, found.displacement);
    if (shifts.data != nullptr) write_vectors(shifts, first, count, shift);
  }

  template <class T, class Vector>
  static HEDDLE_DEVICE void write_vectors(const matrix<T>& to, index_t first, int count, const Vector& own) {
    if (to.columns != 3 || to.row_stride != 3 || to.column_stride != 1) {
#pragma unroll
      for (int k = 0; k < 3; ++k) {
        if (lane_id() < count && k < to.columns) to(first + lane_id(), k) = own[k];
      }
      return;
    }
    // Adjacent lanes store adjacent elements, since stores to parts of a sector are slow.
    T* const start = to.data + 3 * first + lane_id();
#pragma unroll
    for (int turn = 0; turn < 3 && turn * warp_size < 3 * count; ++turn) {
      const int at = turn * warp_size + lane_id();
      auto value = warp::permute(own[0], at / 3);
#pragma unroll
      for (int k = 1; k < 3; ++k) {
        const auto other = warp::permute(own[k], at / 3);
        if (at % 3 == k) value = other;
      }
      if (at < 3 * count) start[turn * warp_size] = value;
    }
  }

  /// One edge in any number of dimensions, with no cell.
  HEDDLE_HOST_DEVICE void write(index_t edge, index_t column, Real distance, const strided<const Real>& p,
                                const strided<const Real>& q) const {
    columns[edge] = static_cast<Column>(column);
    if constexpr (HasGeometry) {
      if (distances.data != nullptr) distances[edge] = distance;
      HEDDLE_NO_UNROLL
      for (index_t k = 0; k < displacements.columns; ++k) displacements(edge, k) = q[k] - p[k];
    }
  }
};

/// Step on each offset, from the running sums of the counts.
template <class Offset>
struct write_offset {
  static constexpr index_t most = largest_finite<Offset>;

  const index_t* ends;
  bool keeps_offsets;  ///< and only checks them
  strided<Offset> offsets;
  index_t capacity;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t row) const {
    const index_t counted = row > 0 && !keeps_offsets ? ends[row - 1] : 0;
    if (!keeps_offsets) offsets[row] = static_cast<Offset>(smaller(counted, most));
    const index_t start = keeps_offsets ? offsets[row] : counted;
    if (row + 1 == offsets.size && start > smaller(capacity, most)) {
      faults.report(start > most ? fault::offset_width : fault::capacity, start);
    }
  }
};

}  // namespace heddle::detail
