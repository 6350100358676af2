#pragma once

#include <heddle/detail/common/curve_order.cuh>
#include <heddle/detail/common/index_sets.cuh>

// Fills a spatial_index, on either executor.

namespace heddle::detail {

/// Fewer points are searched faster than they are sorted.
inline constexpr index_t min_sorted_points = 512;

/// Step on each place, and on the point of that number. So both of its stores coalesce.
template <class T>
struct place_point {
  using real = accumulator_t<T>;

  spatial_points<T> points;
  const int* order;  ///< null for the order in which they are
  index_tree<real> tree;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    indexed_point<real> placed{};
    real numbered[3];
    placed.index = static_cast<int>(points.load(order != nullptr ? order[at] : at, placed.position));
    points.load(at, numbered);
    point_origin origin{{}, static_cast<int>(points.sets.set_of(at))};  // the sort keeps each set where it is
    if (origin.set >= 0) {
      const lattice& cell = tree.sets[origin.set].cell;
      cell.wrap(placed.position, origin.wraps);
      if (!cell.wrap(numbered, origin.wraps)) faults.report(fault::wraps, at);
    }
    tree.points[at] = placed;
    tree.origins[at] = origin;
  }
};

/// The boxes of one height, from the `children` below them.
template <class Real>
struct node_level {
  using box = bounding_box<Real>;
  static constexpr int fan_out = index_tree<Real>::fan_out;
  static constexpr int shares = 8;

  index_tree<Real> tree;
  int height, children;

  static HEDDLE_HOST_DEVICE box around_both(box a, const box& b) {
    a.least_index = smaller(a.least_index, b.least_index);
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      a.low[k] = std::fmin(a.low[k], b.low[k]);
      a.high[k] = std::fmax(a.high[k], b.high[k]);
    }
    return a;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE int nodes() const { return ceil_div(children, fan_out); }

  /// The box around one share of a node's children.
  [[nodiscard]] HEDDLE_HOST_DEVICE box around(int node, int share) const {
    constexpr Real far = infinity<Real>;
    box result{{far, far, far}, INT32_MAX, {-far, -far, -far}};
    HEDDLE_UNROLL
    for (int n = 0; n < fan_out; n += shares) {
      const int child = smaller(node * fan_out + n + share, children - 1);
      if (height == 1) {
        const indexed_point<Real> point = tree.points[child];
        const auto& at = point.position;
        result = around_both(result, {{at[0], at[1], at[2]}, point.index, {at[0], at[1], at[2]}});
      } else {
        result = around_both(result, tree.box(height - 1, child));
      }
    }
    return result;
  }
};

template <class Level>
static __global__ void __launch_bounds__(step_threads) bound_nodes_kernel(const __grid_constant__ Level level) {
  using box = typename Level::box;
  wait_for_previous_kernel();
  launch_dependents();
  const auto node = static_cast<int>((index_t{blockIdx.x} * step_threads + thread_id()) / Level::shares);
  const int share = thread_id() % Level::shares;
  const box whole =
      warp::all_reduce<Level::shares>(level.around(smaller(node, level.nodes() - 1), share),
                                      [](const box& a, const box& b) { return Level::around_both(a, b); });
  if (node < level.nodes() && share == 0) level.tree.box(level.height, node) = whole;
}

template <class Real>
static void bound_nodes(gpu_context& call, const node_level<Real>& level) {
  const index_t blocks = ceil_div(level.nodes(), step_threads / level.shares);
  call.launch(bound_nodes_kernel<node_level<Real>>, dependent(call, {blocks, step_threads}), level);
}

template <class Real>
void bound_nodes(cpu_context& call, const node_level<Real>& level) {
  for_each_index(call, level.nodes(), [&](index_t at) {
    const auto node = static_cast<int>(at);
    bounding_box<Real> whole = level.around(node, 0);
    for (int share = 1; share < level.shares; ++share) whole = level.around_both(whole, level.around(node, share));
    level.tree.box(level.height, node) = whole;
  });
}

/// Its scratch is that of with_curve_order.
template <class Context, class T, class Real>
static void fill_index(Context& call, const spatial_points<T>& points, const cell_source<Real>& cells,
                       const spatial_index<Real>& index, fault_sink faults) {
  const index_tree<Real>& tree = index_access::tree(index);
  const curve_keys keys(points.size(), points.sets.sets, points.all.first.columns);
  describe_sets(call, describe_set<T>{points, cells, keys, faults, tree.sets});
  with_curve_order(call, points, tree.sets, tree.size >= min_sorted_points, [&](const int* order) {
    for_each_index(call, tree.size, place_point<T>{points, order, tree, faults});
  });
  for (node_level<Real> level{tree, 1, tree.size}; level.height <= tree.height_over({0, tree.size}); ++level.height) {
    bound_nodes(call, level);
    level.children = level.nodes();
  }
}

}  // namespace heddle::detail
