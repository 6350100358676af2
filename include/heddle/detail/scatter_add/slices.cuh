#pragma once

#include <heddle/detail/scatter_add/runs.cuh>

// Indices that every line shares are sorted once. A fold then takes all the other axes as its features.

namespace heddle::detail {

/// The axes of x and y besides that of the scatter. A lane's items lie along one of them.
struct slice_axes {
  struct extent_and_strides {
    index_t extent = 1, in_x = 1, in_y = 1;
  };

  extent_and_strides vector;
  axis_group others_in_x, others_in_y;
  bool is_closer = false;  ///< whether the vector's elements lie closer together in x than those along the scatter

  slice_axes(const argument& x, const argument& y, int axis) {
    extent_and_strides all[max_rank];
    int count = 0;
    for (int each = 0; each < x.extents.rank; ++each) {
      const extent_and_strides next{x.extents[each], x.stride[each], y.stride[each]};
      if (each == axis || next.extent == 1) continue;
      const bool merges =
          count > 0 && all[count - 1].in_x == next.extent * next.in_x && all[count - 1].in_y == next.extent * next.in_y;
      const index_t extent = merges ? all[--count].extent * next.extent : next.extent;
      all[count++] = {extent, next.in_x, next.in_y};
    }
    int closest = 0;
    int longest = 0;
    for (int each = 1; each < count; ++each) {
      if (all[each].in_x < all[closest].in_x) closest = each;
      if (all[each].extent > all[longest].extent) longest = each;
    }
    is_closer = count > 0 && all[closest].in_x <= x.stride[axis];
    const int chosen = is_closer ? closest : longest;
    vector = all[chosen];
    for (int each = 0; each < count; ++each) {
      if (each == chosen) continue;
      others_in_x.append(all[each].extent, all[each].in_x);
      others_in_y.append(all[each].extent, all[each].in_y);
    }
  }
};

/// x and y are the first of the matrices of [along the scatter, vector]. Each takes `padded` of the fold's states.
template <class T, class Y>
struct slice_sums {
  matrix<const T> x;
  matrix<Y> y;
  axis_group others_in_x, others_in_y;
  index_t padded;
  divisor by_padded;
  run_targets targets;
  index_t ahead;  ///< how many items on along the vector to prefetch, or 0
};

template <class T, class Y, int Items, bool Packed>
class slice_sum_fold : public thread::edge_fold<accumulator_t<T>, Items, Packed> {
  using real = accumulator_t<T>;
  using slice_type = thread::feature_slice<Items, Packed>;

 public:
  static constexpr bool reads_rows = false;
  static constexpr bool reads_edges = false;
  static constexpr int in_flight = Packed ? 8 : 4;
  static constexpr int blocks_per_sm = Packed && Items * sizeof(real) <= packet_bytes ? 3 : 2;

  HEDDLE_DEVICE slice_sum_fold(const slice_sums<T, Y>& sums, const slice_type& own)
      : slice_sum_fold(sums, own, smaller(sums.by_padded.divide(own.feature(0)).quotient, sums.others_in_x.size - 1)) {}

  /// Where the scatter's axis has the smaller stride, a job is a chain of short dependent loads. Each row therefore
  /// prefetches a share of the lines that a later job will read.
  HEDDLE_DEVICE void prefetch_row(index_t row) const {
    const index_t item = part_.feature(0) + sums_.ahead + row % Items;  // so many rows share a sector
    if (Packed || sums_.ahead == 0 || item >= sums_.x.columns) return;
    prefetch(x_first_ + smaller(row, sums_.x.rows - 1) * sums_.x.row_stride + item * sums_.x.column_stride);
    prefetch(y_ + smaller(sums_.targets[row], sums_.y.rows - 1) * sums_.y.row_stride + item * sums_.y.column_stride);
  }

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    return edges.load([&](const auto& at) { return x_(at.column); });
  }

  template <class Features, class Edge>
  HEDDLE_DEVICE void add(real (&row)[Items], const Features& features, const Edge& /*at*/) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) row[i] += convert<real>(features[i]);
  }

  HEDDLE_DEVICE void finish(index_t row, const real (&all)[Items], index_t count) const {
    if (count == 0) return;
    matrix<Y> y = sums_.y;
    y.data = y_;
    const index_t target = sums_.targets[row];
    const auto before = typename slice_type::template reader<Y>(part_, y)(target);
    real after[Items];
#pragma unroll
    for (int i = 0; i < Items; ++i) after[i] = convert<real>(before[i]) + all[i];
    part_.store(y, target, after);
  }

 private:
  HEDDLE_DEVICE slice_sum_fold(const slice_sums<T, Y>& sums, const slice_type& own, index_t other)
      : sums_(sums),
        part_(slice_within(own, other * sums.padded, sums.x.columns)),
        x_first_(sums.x.data + sums.others_in_x(other)),
        x_(part_, matrix<const T>{x_first_, sums.x.rows, sums.x.columns, sums.x.row_stride, sums.x.column_stride}),
        y_(sums.y.data + sums.others_in_y(other)) {}

  const slice_sums<T, Y>& sums_;
  slice_type part_;
  const T* x_first_;
  typename slice_type::template reader<T> x_;
  Y* y_;
};

template <class T, class Y, int Items, bool Packed>
inline constexpr bool prefetches_rows<slice_sum_fold<T, Y, Items, Packed>> = true;

template <int Items, bool Packed, class T, class Y>
static void sum_slices(gpu_context& call, const sorted_runs& runs, const matrix<const T>& x, const matrix<Y>& y,
                       const slice_axes& axes) {
  // Where the scatter's axis is the closer, adjacent lanes take adjacent targets.
  const int lanes = axes.is_closer ? lanes_to_cover(ceil_div<index_t>(x.columns, Items)) : 1;
  const index_t others = axes.others_in_x.size;
  const index_t padded = round_up<index_t>(x.columns, Packed ? Items : lanes * Items);
  constexpr index_t bytes_ahead = 2 << 20;
  const index_t ahead = axes.is_closer ? 0 : bytes_ahead / (larger(x.rows, y.rows) * index_t{sizeof(T)});
  fold_shape shape{(others - 1) * padded + x.columns, lanes};
  // The scratch that is promised is that of one matrix.
  if (others > 1) shape.method = fold_method::by_size_or_rows;
  const checked_graph<int, checked_columns<int>> graph{runs.rows,
                                                       {{runs.values, runs.rows.edge_count}, x.rows, runs.rows.faults}};
  run_fold<slice_sum_fold<T, Y, Items, Packed>>(
      call, graph,
      slice_sums<T, Y>{x, y, axes.others_in_x, axes.others_in_y, padded, divisor(padded), runs.targets, ahead}, shape);
}

template <class Index>
struct slice_key_step {
  strided<const Index> indices;
  index_rule rule;
  index_t first_term, first_target, targets;
  scatter_key* keys;
  int* order;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t key = rule.resolve(indices[first_term + at], first_term + at) - first_target;
    keys[at] = static_cast<scatter_key>(0 <= key && key < targets ? key : targets);
    order[at] = static_cast<int>(at);
  }
};

template <class T, class Y, class Index, class Counts>
static void scatter_slices(gpu_context& call, const scatter_problem<T, Y, strided<const Index>, Counts>& problem,
                           const slice_axes& axes) {
  constexpr int items = packet_size<T>;
  const matrix<const T> x{problem.x.data, problem.x.length, axes.vector.extent, problem.x.stride, axes.vector.in_x};
  const matrix<Y> y{problem.y.data, problem.y.length, axes.vector.extent, problem.y.stride, axes.vector.in_y};
  const bool is_packed = x.columns % items == 0 && x.rows_align_to(items) && y.rows_align_to(items) &&
                         axes.others_in_x.is_multiple_of(items) && axes.others_in_y.is_multiple_of(items);
  for_each_window(x.rows, y.rows, [&](index_t first_term, index_t terms, index_t first_target, index_t targets) {
    const auto make_step = [&](auto* keys, auto* order) {
      return slice_key_step<Index>{problem.indices, problem.rule, first_term, first_target, targets, keys, order};
    };
    with_sorted_runs(call, terms, first_target, targets, make_step, [&](const sorted_runs& runs) {
      if (is_packed) {
        sum_slices<items, true>(call, runs, x.from(first_term, 0), y, axes);
      } else {
        sum_slices<2 * packet_size<accumulator_t<T>>, false>(call, runs, x.from(first_term, 0), y, axes);
      }
      count_runs(call, runs, problem.counts);
    });
  });
}

}  // namespace heddle::detail
