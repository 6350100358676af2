#pragma once

#include <heddle/detail/common/curve_order.cuh>
#include <heddle/detail/common/index_sets.cuh>

// Fills a spatial_index, on either executor.

namespace heddle::detail {

/// Fewer points are searched faster than they are sorted.
inline constexpr index_t min_sorted_points = 512;

/// Step on each place.
template <class T>
struct place_point {
  using real = accumulator_t<T>;

  spatial_points<T> points;
  const int* order;  ///< null for the order in which they are
  index_tree<real> tree;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t place) const {
    const index_t number = order != nullptr ? order[place] : place;
    indexed_point<real> point;
    point.index = static_cast<int>(points.load(number, point.position));
    point_origin origin{{}, static_cast<int>(points.sets.set_of(number))};
    if (origin.set >= 0 && !tree.sets[origin.set].cell.wrap(point.position, origin.wraps)) {
      faults.report(fault::wraps, number);
    }
    tree.points[place] = point;
    tree.origins[number] = origin;
  }
};

/// Step on each node of a height.
template <class Real>
struct bound_node {
  index_tree<Real> tree;
  int height, children;

  HEDDLE_HOST_DEVICE void operator()(index_t node) const {
    if (height == 1) {
      bound(node, [&](int place) -> bounding_box<Real> {
        const auto [position, index] = tree.points[place];
        return {{position[0], position[1], position[2]}, index, {position[0], position[1], position[2]}};
      });
    } else {
      bound(node, [&](int child) { return tree.box(height - 1, child); });
    }
  }

 private:
  template <class Child>
  HEDDLE_HOST_DEVICE void bound(index_t node, const Child& child) const {
    constexpr int fan_out = index_tree<Real>::fan_out;
    constexpr int at_once = 8;
    constexpr Real far = infinity<Real>;
    bounding_box<Real> box{{far, far, far}, INT32_MAX, {-far, -far, -far}};
    HEDDLE_NO_UNROLL
    for (int first = 0; first < fan_out; first += at_once) {
      HEDDLE_UNROLL
      for (int n = 0; n < at_once; ++n) {
        const bounding_box<Real> own = child(smaller(static_cast<int>(node) * fan_out + first + n, children - 1));
        box.least_index = smaller(box.least_index, own.least_index);
        HEDDLE_UNROLL
        for (int k = 0; k < 3; ++k) {
          box.low[k] = std::fmin(box.low[k], own.low[k]);
          box.high[k] = std::fmax(box.high[k], own.high[k]);
        }
      }
    }
    tree.box(height, static_cast<int>(node)) = box;
  }
};

/// Its scratch is that of with_curve_order.
template <class Context, class T, class Real>
static void fill_index(Context& call, const spatial_points<T>& points, const cell_source<Real>& cells,
                       const spatial_index<Real>& index, fault_sink faults) {
  const index_tree<Real>& tree = index.tree();
  describe_sets(call, describe_set<T>{points, cells, faults, tree.sets});
  with_curve_order(call, points, tree.sets, tree.size >= min_sorted_points, [&](const int* order) {
    for_each_index(call, tree.size, place_point<T>{points, order, tree, faults});
  });
  for (int height = 1, children = tree.size; height <= tree.height_over({0, tree.size}); ++height) {
    const int nodes = ceil_div(children, tree.fan_out);
    for_each_index(call, nodes, bound_node<Real>{tree, height, children});
    children = nodes;
  }
}

}  // namespace heddle::detail
