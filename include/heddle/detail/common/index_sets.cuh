#pragma once

#include <heddle/detail/common/curve_order.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/functors/spatial_index.cuh>
#include <heddle/warp/all_reduce.cuh>

// The first step of building an index: each set's cell, and the cube that its curve fills.

namespace heddle::detail {

/// The edges of each set's cell: from the host, or from a view if there is one.
template <class Real>
struct cell_source {
  lattice::vector edges[3] = {};
  matrix_set<const Real> view = {};

  /// Returns false if the edges that repeat are not finite and independent.
  HEDDLE_HOST_DEVICE bool make(index_t set, lattice& cell) const {
    using vector = lattice::vector;
    vector base[3];
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      const auto at = [&](int axis) -> double {
        return larger(k, axis) < view.first.rows ? view[view.batch.size > 1 ? set : 0](k, axis) : 0;
      };
      base[k] = cell.edges[k] = view.first.data != nullptr ? vector{at(0), at(1), at(2)} : edges[k];
      cell.duals[k] = {};
    }
    if (!cell.repeats()) return true;
    // An edge that does not repeat is replaced by one at right angles to the others.
    const auto is_zero = [](const vector& v) { return v.dot(v) == 0; };
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      if (!is_zero(base[k])) continue;
      const vector one = is_zero(base[(k + 1) % 3]) ? base[(k + 2) % 3] : base[(k + 1) % 3];
      const vector axis = std::fabs(one.x) < std::fabs(one.y) ? vector{1, 0, 0} : vector{0, 1, 0};
      base[k] = one.cross(is_zero(base[(k + 1) % 3]) || is_zero(base[(k + 2) % 3]) ? axis : base[(k + 2) % 3]);
    }
    const double volume = base[0].dot(base[1].cross(base[2]));
    const double max_volume = std::sqrt(base[0].dot(base[0]) * base[1].dot(base[1]) * base[2].dot(base[2]));
    if (!(std::fabs(volume) > 1e-9 * max_volume)) {
      cell = {};
      return false;
    }
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      if (!is_zero(cell.edges[k])) cell.duals[k] = base[(k + 1) % 3].cross(base[(k + 2) % 3]).over<double>(volume);
    }
    return true;
  }
};

/// A box around some sampled points.
template <class Real>
struct sample_box {
  Real low[3] = {infinity<Real>, infinity<Real>, infinity<Real>};
  Real high[3] = {-infinity<Real>, -infinity<Real>, -infinity<Real>};

  [[nodiscard]] HEDDLE_HOST_DEVICE double side() const {
    double longest = 0;
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) longest = std::fmax(longest, static_cast<double>(high[k]) - low[k]);
    return longest;
  }

  static HEDDLE_HOST_DEVICE sample_box around_both(sample_box a, const sample_box& b) {
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      a.low[k] = std::fmin(a.low[k], b.low[k]);
      a.high[k] = std::fmax(a.high[k], b.high[k]);
    }
    return a;
  }

  static HEDDLE_HOST_DEVICE sample_box within_both(sample_box a, const sample_box& b) {
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      a.low[k] = std::fmax(a.low[k], b.low[k]);
      a.high[k] = std::fmin(a.high[k], b.high[k]);
    }
    return a;
  }
};

/// The curve's cube goes around what four samples of a set have in common, so that a few outliers cannot stretch it.
/// The samples grow with the set, which keeps the points that are left outside few. If more outliers would leave the
/// core of the set in a few cells, the cube goes around that core, which is what 32 smaller samples have in common.
template <class T>
struct describe_set {
  using real = accumulator_t<T>;
  using box = sample_box<real>;
  static constexpr int lanes_in_sample = 8;

  spatial_points<T> points;
  cell_source<real> cells;
  curve_keys keys;
  fault_sink faults;
  indexed_set* sets;

  /// A set with broken offsets or a broken cell has no points.
  [[nodiscard]] HEDDLE_HOST_DEVICE indexed_set start(index_t number) const {
    indexed_set set{};
    if (!points.sets.is_valid(number)) {
      faults.report(fault::segment, number);
    } else if (!cells.make(number, set.cell)) {
      faults.report(fault::cell, number);
    } else {
      set.places = {static_cast<int>(points.sets[number]), static_cast<int>(points.sets[number + 1])};
    }
    return set;
  }

  static HEDDLE_HOST_DEVICE int samples_in_lane(const indexed_set& set) {
    const int size = set.places.end - set.places.first;
    return smaller(ceil_div(size, warp_size), 16 + size / 65536);
  }

  /// One of 32 shares of the samples. Steps of the golden ratio avoid the periods of a grid of points.
  [[nodiscard]] HEDDLE_HOST_DEVICE box sample(const indexed_set& set, int lane) const {
    constexpr int at_once = 8;
    const std::uint64_t size = set.places.end - set.places.first;
    const int count = samples_in_lane(set);
    box result;
    HEDDLE_NO_UNROLL
    for (int first = 0; first < count; first += at_once) {
      box some[at_once];
      HEDDLE_UNROLL
      for (int n = 0; n < at_once; ++n) {
        const auto turn = static_cast<std::uint32_t>((first + n) * warp_size + lane) * 0x9e3779b9U;
        points.load(set.places.first + static_cast<index_t>(turn * size >> 32), some[n].low);
      }
      HEDDLE_UNROLL
      for (box& each : some) {
        cell_shift wraps;
        set.cell.wrap(each.low, wraps);
        HEDDLE_UNROLL
        for (int k = 0; k < 3; ++k) each.high[k] = each.low[k] += 0 * each.low[k];  // infinity becomes NaN
        result = box::around_both(result, each);
      }
    }
    return result;
  }

  HEDDLE_HOST_DEVICE void finish(index_t number, indexed_set& set, const box& bulk, const box& core) const {
    // The bulk fills the cube's middle eight cells of 512. Samples fall short of an even cloud's faces, and points just
    // outside those cells would make thin sheets, across which the curve jumps.
    const double side = 4 * (1 + 1. / larger(samples_in_lane(set), 4)) * bulk.side();
    const double cell = side / (1U << keys.levels_for(larger(set.places.end - set.places.first, 1)));
    const bool keeps_to_core = samples_in_lane(set) >= 16 && core.side() > 0 && core.side() < 4 * cell;
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      set.centre[k] = keeps_to_core ? core.low[k] / 2. + core.high[k] / 2. : bulk.low[k] / 2. + bulk.high[k] / 2.;
    }
    set.inverse_side = 1 / (keeps_to_core ? 64 * core.side() : side);
    sets[number] = set;
  }
};

template <class Step>
static __global__ void __launch_bounds__(step_threads) describe_sets_kernel(const __grid_constant__ Step step) {
  using box = typename Step::box;
  wait_for_previous_kernel();
  launch_dependents();
  const index_t number = (index_t{blockIdx.x} * step_threads + thread_id()) / warp_size;
  if (number >= step.points.sets.sets) return;
  indexed_set set = step.start(number);
  const auto around = [](const box& a, const box& b) { return box::around_both(a, b); };
  const auto within = [](const box& a, const box& b) { return box::within_both(a, b); };
  const box own = step.sample(set, lane_id());
  const box bulk =
      warp::all_reduce(warp::all_reduce<Step::lanes_in_sample>(own, around), within, Step::lanes_in_sample);
  const box core = warp::all_reduce(own, within);
  if (lane_id() == 0) step.finish(number, set, bulk, core);
}

template <class T>
static void describe_sets(gpu_context& call, const describe_set<T>& step) {
  const index_t blocks = ceil_div<index_t>(step.points.sets.sets * warp_size, step_threads);
  call.launch(describe_sets_kernel<describe_set<T>>, dependent(call, {blocks, step_threads}), step);
}

template <class T>
void describe_sets(cpu_context& call, const describe_set<T>& step) {
  using box = typename describe_set<T>::box;
  for_each_index(call, step.points.sets.sets, [&](index_t number) {
    indexed_set set = step.start(number);
    box bulk;
    box core = step.sample(set, 0);
    for (int first = 0; first < warp_size; first += step.lanes_in_sample) {
      box sample;
      for (int n = 0; n < step.lanes_in_sample; ++n) {
        const box own = step.sample(set, first + n);
        sample = box::around_both(sample, own);
        core = box::within_both(core, own);
      }
      bulk = first == 0 ? sample : box::within_both(bulk, sample);
    }
    step.finish(number, set, bulk, core);
  });
}

}  // namespace heddle::detail
