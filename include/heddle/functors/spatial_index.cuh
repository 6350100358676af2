#pragma once

#include <cmath>
#include <cuda/std/array>

#include <heddle/functors/periodic_box.cuh>

// Points in up to three dimensions, sorted along a Hilbert curve, under a tree of bounding boxes. The tree is implicit:
// node n of height h covers the places from n * 32^h up to (n + 1) * 32^h, so that a warp tests all of a node's
// children at once. It follows the points, not space, and so empty space costs nothing.

namespace heddle {

/// How many times each edge of a periodic cell is added to a position.
using cell_shift = cuda::std::array<int, 3>;

/// A position as a search takes it, from spatial_index::query or spatial_index::query_at. A default-constructed one has
/// no neighbours.
template <class Real>
struct spatial_query {
  Real position[3] = {};  ///< The position. In a periodic cell, it is wrapped into the cell around the origin.
  cell_shift wraps = {};  ///< How many times each of the cell's edges was subtracted for that.
  int set = -1;           ///< The set whose points are searched, or -1 for none.
};

/// What a search finds: a point of the index or, in a periodic cell, one image of it.
template <class Real>
struct neighbor {
  int index;              ///< The point's row in q.
  int place;              ///< Its place in the index.
  Real displacement[3];   ///< The vector from the query to the image.
  Real squared_distance;  ///< The squared length of that vector.
  cell_shift image;       ///< The shift between the wrapped positions. spatial_index::shift gives that between yours.
};

namespace detail {

/// A set's periodic cell. An edge that does not repeat is 0, and so is its dual.
struct lattice {
  using vector = vector3<double>;
  static constexpr double max_wraps = 0x1p29;

  vector edges[3], duals[3];

  [[nodiscard]] HEDDLE_HOST_DEVICE bool repeats() const {
    return edges[0].dot(edges[0]) + edges[1].dot(edges[1]) + edges[2].dot(edges[2]) != 0;
  }

  /// Each rounding is spelt out, so that every kernel gets the same bits.
  [[nodiscard]] HEDDLE_HOST_DEVICE vector moved(vector point, const cell_shift& shift, double sign) const {
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      const double times = sign * shift[k];
      point = {std::fma(times, edges[k].x, point.x), std::fma(times, edges[k].y, point.y),
               std::fma(times, edges[k].z, point.z)};
    }
    return point;
  }

  /// Wrapping towards the origin never makes a position coarser. Returns false if a finite point lies too far out, and
  /// makes it NaN.
  template <class Real>
  HEDDLE_HOST_DEVICE bool wrap(Real (&position)[3], cell_shift& wraps) const {
    wraps = {};
    if (!repeats() || !(std::isfinite(position[0]) && std::isfinite(position[1]) && std::isfinite(position[2]))) {
      return true;
    }
    const vector given{position[0], position[1], position[2]};
    bool fits = true;
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      const double times =
          std::rint(std::fma(given.x, duals[k].x, std::fma(given.y, duals[k].y, given.z * duals[k].z)));
      fits = fits && std::fabs(times) < max_wraps;
      wraps[k] = fits ? static_cast<int>(times) : 0;
    }
    const vector inside = moved(given, wraps, -1);
    position[0] = fits ? static_cast<Real>(inside.x) : not_a_number<Real>;
    position[1] = static_cast<Real>(inside.y);
    position[2] = static_cast<Real>(inside.z);
    return fits;
  }
};

/// Some adjacent places of an index.
struct place_range {
  int first = 0, end = 0;
};

struct indexed_set {
  place_range places;
  lattice cell;
  double centre[3], inverse_side;  ///< of the cube that the curve fills
};

template <class Real>
struct alignas(packet_bytes) indexed_point {
  Real position[3];
  int index;
};

template <>
struct alignas(packet_bytes) indexed_point<double> {
  double position[3];
  int index;
  int padding;  ///< named so that it is written, since points are read in packets
};

template <class Real>
struct alignas(packet_bytes) bounding_box {
  Real low[3];
  int least_index;
  alignas(packet_bytes) Real high[3];
};

struct alignas(packet_bytes) point_origin {
  cell_shift wraps;
  int set;
};

/// The arrays of a spatial_index.
template <class Real>
struct index_tree {
  static constexpr int bits = 5;
  static constexpr int fan_out = 1 << bits;
  static constexpr int max_height = 6;
  static constexpr index_t max_size = INT32_MAX - fan_out;

  indexed_point<Real>* points;  ///< in the curve's order
  point_origin* origins;        ///< in q's order
  bounding_box<Real>* boxes;
  indexed_set* sets;
  int size, set_count;

  /// Where the boxes of a height start. The gaps between heights spare a table.
  static HEDDLE_HOST_DEVICE int first_box(int size, int height) {
    return (size >> 3 >> bits * height) + 2 * (max_height - height);
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE bounding_box<Real>& box(int height, int node) const {
    return boxes[first_box(size, height) + node];
  }

  /// The least height at which the nodes over some places are siblings.
  static HEDDLE_HOST_DEVICE int height_over(const place_range& places) {
    int height = 1;
    HEDDLE_NO_UNROLL
    for (int differ = (places.first ^ (places.end - 1)) >> 2 * bits; differ > 0; differ >>= bits) ++height;
    return height;
  }

  static HEDDLE_HOST_DEVICE bool covers_any(int height, int node, const place_range& places) {
    return places.first >> bits * height <= node && node <= (places.end - 1) >> bits * height;
  }
};

/// Gives the builder and the searches the arrays of a spatial_index.
struct index_access {
  template <class Index>
  static HEDDLE_HOST_DEVICE const auto& tree(const Index& index) {
    return index.tree_;
  }
};

}  // namespace detail

/// A handle to an index of points in up to three dimensions, which lies in memory of yours. heddle::build_index fills
/// that memory, after which the index no longer needs the points. Pass the handle to kernels by value.
///
/// The points are sorted along a Hilbert curve, under a tree of bounding boxes. A point's position in that order is its
/// *place*. The members that take a place, a position or a neighbour read the index's memory, so call them only where
/// that lies. Its layout may change between releases, so do not store it.
///
/// @tparam Real The type of the coordinates: float or double.
///
/// ```cpp
/// #include <heddle/functors/spatial_index.cuh>
/// #include <heddle/radius_neighbors.cuh>
///
/// // The device memory must have spatial_index<float>::bytes(m) bytes, and outlive the index.
/// heddle::spatial_index<float> index_of(heddle::gpu on, const float* points, int m, void* memory) {
///   const heddle::spatial_index<float> index(memory, heddle::spatial_index<float>::bytes(m), m);
///   heddle::build_index(on, heddle::view(points, m, 3), index);
///   return index;
/// }
/// ```
template <class Real>
class spatial_index {
  static_assert(detail::is_one_of<Real, float, double>, "heddle::spatial_index: Real must be float or double");
  using tree_type = detail::index_tree<Real>;

 public:
  /// The memory that an index of so many points and sets takes. That memory may have any alignment.
  static std::size_t bytes(index_t points, index_t sets = 1) {
    const index_t count = detail::larger<index_t>(detail::smaller(points, tree_type::max_size), 0);
    return alignment + count * (sizeof(detail::indexed_point<Real>) + sizeof(detail::point_origin)) +
           count_boxes(count) * sizeof(detail::bounding_box<Real>) +
           detail::larger<index_t>(detail::smaller(sets, tree_type::max_size), 0) * sizeof(detail::indexed_set);
  }

  /// An index that is still to be built, in `capacity` bytes at `memory`. It does not touch the memory. There must be
  /// fewer than 2^31 - 32 points and sets.
  spatial_index(void* memory, std::size_t capacity, index_t points, index_t sets = 1)
      : memory_(memory), capacity_(capacity), size_(points), sets_(sets) {
    if (!is_valid() || memory == nullptr) return;
    char* const start = static_cast<char*>(memory) + -reinterpret_cast<std::uintptr_t>(memory) % alignment;
    tree_.points = reinterpret_cast<detail::indexed_point<Real>*>(start);
    tree_.origins = reinterpret_cast<detail::point_origin*>(tree_.points + points);
    tree_.boxes = reinterpret_cast<detail::bounding_box<Real>*>(tree_.origins + points);
    tree_.sets = reinterpret_cast<detail::indexed_set*>(tree_.boxes + count_boxes(points));
    tree_.size = static_cast<int>(points);
    tree_.set_count = static_cast<int>(sets);
  }

  /// The pointer that the constructor was given.
  [[nodiscard]] void* memory() const { return memory_; }
  /// The number of bytes that the constructor was given.
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  /// The number of points, and so of places.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return size_; }
  /// The number of sets, which is 1 without heddle::segments.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t sets() const { return sets_; }

  /// Whether the numbers of points and sets are within the limits, and the memory is large enough for them.
  [[nodiscard]] bool is_valid() const {
    return detail::smaller(size_, sets_) >= 0 && detail::larger(size_, sets_) <= tree_type::max_size &&
           capacity_ >= bytes(size_, sets_);
  }

  /// The row of q that lies at a place. Adjacent places lie close together in space.
  [[nodiscard]] HEDDLE_HOST_DEVICE int index_at(index_t place) const { return tree_.points[place].index; }

  /// The point at a place, as a query among its own set. Past the last place, it gives a query with no neighbours.
  [[nodiscard]] HEDDLE_HOST_DEVICE spatial_query<Real> query_at(index_t place) const {
    if (place >= size_) return {};
    const detail::indexed_point<Real> point = tree_.points[place];
    const detail::point_origin origin = tree_.origins[point.index];
    return {{point.position[0], point.position[1], point.position[2]}, origin.wraps, origin.set};
  }

  /// Any position, as a query among the points of a set. Coordinates beyond the points' dimensions must be 0. The query
  /// has no neighbours if there is no such set, or if the position lies 2^29 periodic cells or more from the origin.
  [[nodiscard]] HEDDLE_HOST_DEVICE spatial_query<Real> query(const Real (&position)[3], index_t set = 0) const {
    if (set < 0 || set >= sets_) return {};
    spatial_query<Real> result{{position[0], position[1], position[2]}, {}, static_cast<int>(set)};
    return tree_.sets[set].cell.wrap(result.position, result.wraps) ? result : spatial_query<Real>{};
  }

  /// The shift of a neighbour that a query found. With the positions that you gave, its displacement is
  /// `q[found.index] - position + shift * cell`.
  [[nodiscard]] HEDDLE_HOST_DEVICE cell_shift shift(const spatial_query<Real>& from,
                                                    const neighbor<Real>& found) const {
    cell_shift result = tree_.origins[found.index].wraps;
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) result[k] = found.image[k] + from.wraps[k] - result[k];
    return result;
  }

 private:
  friend detail::index_access;
  static constexpr std::size_t alignment = 128;

  static index_t count_boxes(index_t points) {
    return tree_type::first_box(static_cast<int>(points), 1) + points / tree_type::fan_out + 1;
  }

  tree_type tree_ = {};
  void* memory_;
  std::size_t capacity_;
  index_t size_, sets_;
};

}  // namespace heddle
