#pragma once

#include <heddle/functors/spatial_index.cuh>

namespace heddle {

/// The most periodic images of a cell that a search may have to look through.
inline constexpr int max_images = 1 << 20;

namespace detail {

template <class Real>
HEDDLE_HOST_DEVICE Real sum_of_squares(const Real (&gaps)[3]) {
  return std::fma(gaps[2], gaps[2], std::fma(gaps[1], gaps[1], gaps[0] * gaps[0]));
}

/// The greatest finite sum of squares whose rounded root is at most `cutoff`; negative if there is none.
template <class Real>
HEDDLE_HOST_DEVICE Real squared_cutoff(Real cutoff) {
  constexpr Real greatest = largest_finite<Real>;
  Real bound = smaller(cutoff * cutoff, greatest);
  HEDDLE_NO_UNROLL
  for (int step = 0; step < 2; ++step) {
    const Real next = std::nextafter(bound, greatest);
    if (std::sqrt(next) <= cutoff) bound = next;
  }
  return cutoff >= 0 ? bound : -1;
}

/// The images of a cell that may hold neighbours. A new one is empty.
struct image_range {
  cell_shift low = {INT32_MAX, INT32_MAX, INT32_MAX}, high = {INT32_MIN, INT32_MIN, INT32_MIN};

  /// Returns false, and stays empty, if they are too many.
  template <class Real>
  HEDDLE_HOST_DEVICE bool cover(const lattice& cell, const Real (&position)[3], Real cutoff) {
    constexpr double half_cell = 0.501;  // wrapped points are rounded
    image_range found{{}, {}};
    double count = 1;
    if (cell.repeats()) {
      HEDDLE_UNROLL
      for (int k = 0; k < 3; ++k) {
        const double squares = cell.duals[k].dot(cell.duals[k]);
        const double own = cell.duals[k].dot({position[0], position[1], position[2]});
        const double reach = squares == 0 ? 0 : cutoff * std::sqrt(squares) + half_cell;
        count *= std::floor(own + reach) - std::ceil(own - reach) + 1;
        const bool is_countable = count <= max_images && std::fabs(own) < max_images;  // which NaN is not
        if (!is_countable) return false;
        found.low[k] = static_cast<int>(std::ceil(own - reach));
        found.high[k] = static_cast<int>(std::floor(own + reach));
      }
    }
    *this = found;
    return true;
  }

  /// From `low`, these go through the images in lexicographic order.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool holds(const cell_shift& at) const { return at[0] <= high[0]; }
  HEDDLE_HOST_DEVICE void advance(cell_shift& at) const {
    if (++at[2] <= high[2]) return;
    at[2] = low[2];
    if (++at[1] <= high[1]) return;
    at[1] = low[1];
    ++at[0];
  }
};

/// Less than 0, 0 or more, by the first numbers that differ.
HEDDLE_HOST_DEVICE int compare_shifts(const cell_shift& a, const cell_shift& b) {
  if (a[0] != b[0]) return a[0] - b[0];
  return a[1] != b[1] ? a[1] - b[1] : a[2] - b[2];
}

/// An image moves either the points or, the other way, the query. Its opposite moves the other, so the two directions
/// of a pair round alike. Rounding is monotonic, so a box that is moved likewise still bounds its points.
template <class Real>
struct periodic_image {
  cell_shift shift;
  Real of_point[3] = {}, of_query[3] = {};

  HEDDLE_HOST_DEVICE periodic_image(const lattice& cell, const cell_shift& shift) : shift(shift) {
    const int side = compare_shifts(shift, {});
    if (side == 0) return;
    const lattice::vector move = cell.moved({}, shift, 1);
    const Real rounded[] = {static_cast<Real>(move.x), static_cast<Real>(move.y), static_cast<Real>(move.z)};
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      of_point[k] = side > 0 ? rounded[k] : 0;
      of_query[k] = side > 0 ? 0 : -rounded[k];
    }
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE indexed_point<Real> moved(indexed_point<Real> point) const {
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) point.position[k] += of_point[k];
    return point;
  }

  /// The least sum of squares from the queries within [low, high] to the points within [first, last].
  [[nodiscard]] HEDDLE_HOST_DEVICE Real gap(const Real (&low)[3], const Real (&high)[3], const Real (&first)[3],
                                            const Real (&last)[3]) const {
    Real gaps[3];
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Real above = (first[k] + of_point[k]) - (high[k] + of_query[k]);
      const Real below = (low[k] + of_query[k]) - (last[k] + of_point[k]);
      gaps[k] = std::fmax(std::fmax(above, below), Real{0});
    }
    return sum_of_squares(gaps);
  }

  /// The same to one point.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real gap(const Real (&low)[3], const Real (&high)[3],
                                            const indexed_point<Real>& moved_point) const {
    Real gaps[3];
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Real at = moved_point.position[k];
      gaps[k] = at - std::fmin(std::fmax(at, low[k] + of_query[k]), high[k] + of_query[k]);
    }
    return sum_of_squares(gaps);
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE neighbor<Real> pair(const Real (&query)[3], const indexed_point<Real>& moved_point,
                                                       int place) const {
    neighbor<Real> found{moved_point.index, place, {}, 0, shift};
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) found.displacement[k] = moved_point.position[k] - (query[k] + of_query[k]);
    found.squared_distance = sum_of_squares(found.displacement);
    return found;
  }
};

template <class Real>
HEDDLE_HOST_DEVICE bool can_have_neighbors(const spatial_query<Real>& query, Real cutoff) {
  return query.set >= 0 && cutoff >= 0 && std::isfinite(query.position[0]) && std::isfinite(query.position[1]) &&
         std::isfinite(query.position[2]);
}

}  // namespace detail

namespace thread {

/// Calls `visit(neighbor)` for each point of an index that lies at most `cutoff` from a query. In a periodic cell, it
/// is called for each such image of a point. They come in the order in which heddle::radius_neighbors lists them.
///
/// One thread calls, on the host or the device, wherever the index's memory lies. It needs no storage and has no
/// barrier. On a GPU, heddle::warp::for_each_neighbor is much faster.
///
/// @tparam Real The type of the index's coordinates.
/// @tparam Visit A function of a `const heddle::neighbor<Real>&`.
/// @return False if the cutoff spans more than heddle::max_images images of the cell. Nothing is visited then.
///
/// ```cpp
/// #include <heddle/thread/neighbors.cuh>
///
/// // How many points of the index lie within 5 of each probe, with a thread for each probe.
/// __global__ void count_near(heddle::spatial_index<float> index, const float3* probes, int n, int* counts) {
///   const int i = blockIdx.x * blockDim.x + threadIdx.x;
///   if (i >= n) return;
///   int count = 0;
///   heddle::thread::for_each_neighbor(index, index.query({probes[i].x, probes[i].y, probes[i].z}), 5.F,
///                                     [&](const heddle::neighbor<float>&) { ++count; });
///   counts[i] = count;
/// }
/// ```
HEDDLE_CALLS_EITHER_SIDE
template <class Real, class Visit>
HEDDLE_HOST_DEVICE bool for_each_neighbor(const spatial_index<Real>& index, const spatial_query<Real>& query,
                                          accumulator_t<Real> cutoff, const Visit& visit) {
  using namespace detail;
  constexpr int bits = index_tree<Real>::bits;
  if (!can_have_neighbors(query, cutoff)) return true;
  const index_tree<Real>& tree = index_access::tree(index);
  const indexed_set& set = tree.sets[query.set];
  const Real bound = squared_cutoff(cutoff);
  const int top = tree.height_over(set.places);
  image_range images;
  const bool is_within_limit = images.cover(set.cell, query.position, cutoff);
  for (cell_shift shift = images.low; images.holds(shift); images.advance(shift)) {
    const periodic_image<Real> image(set.cell, shift);
    int height = top;
    for (index_t place = set.places.first; place < set.places.end;) {
      const index_t node = place >> bits * height;
      const index_t next = smaller<index_t>((node + 1) << bits * height, set.places.end);
      const bounding_box<Real>& box = tree.box(height, static_cast<int>(node));
      const bool is_near = image.gap(query.position, query.position, box.low, box.high) <= bound;
      if (is_near && height > 1) {
        --height;
        continue;
      }
      for (; is_near && place < next; ++place) {
        const neighbor<Real> found =
            image.pair(query.position, image.moved(tree.points[place]), static_cast<int>(place));
        if (found.squared_distance <= bound) visit(found);
      }
      place = next;
      while (height < top && place % (index_t{1} << bits * (height + 1)) == 0) ++height;
    }
  }
  return is_within_limit;
}

}  // namespace thread
}  // namespace heddle
