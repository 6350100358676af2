#pragma once

#include <cmath>

#include <heddle/arch/math.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle {

namespace detail {

struct box_access;

/// The length of a vector, in units of its largest coordinate, so that no square overflows or underflows.
template <class Real>
HEDDLE_HOST_DEVICE Real rescaled_length(Real x, Real y, Real z) {
  const Real unit = std::fmax(std::fmax(std::fabs(x), std::fabs(y)), std::fabs(z));
  if (!(unit > 0 && unit < infinity<Real>)) return std::fabs(x) + std::fabs(y) + std::fabs(z);
  x /= unit;
  y /= unit;
  z /= unit;
  return unit * root(x * x + y * y + z * z);
}

}  // namespace detail

/// A periodic box with right angles, for points in at most three dimensions. As a metric, it is the Euclidean distance
/// to the nearest periodic image. As an option of radius_neighbors or build_index, it is the cell whose images are
/// searched. Construct it on the host, and pass it to kernels by value.
class orthorhombic_box {
 public:
  /// From the lengths of its sides. A side that is infinite, or left out, does not repeat.
  explicit orthorhombic_box(double x, double y = detail::infinity<double>, double z = detail::infinity<double>)
      : is_valid_(x > 0 && y > 0 && z > 0) {
    const double sides[] = {x, y, z};
    for (int i = 0; i < 3; ++i) {
      sides_[i] = std::isinf(sides[i]) ? 0 : sides[i];
      inverses_[i] = 1 / sides[i];
    }
  }

  /// Whether every side is positive.
  [[nodiscard]] bool is_valid() const { return is_valid_; }

  /// The length of the shortest image of a difference. Unlike the calls and heddle::thread::distance, it does not
  /// rescale squares that overflow or underflow.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real length(Real x, Real y, Real z) const {
    const Real near[] = {nearest_image(x, 0), nearest_image(y, 1), nearest_image(z, 2)};
    Real squares = 0;
    HEDDLE_UNROLL
    for (const Real each : near) squares += each * each;
    return detail::root(squares);
  }

  /// Replaces a difference by its shortest image.
  template <class Real>
  HEDDLE_HOST_DEVICE void wrap(Real (&difference)[3]) const {
    for (int i = 0; i < 3; ++i) difference[i] = nearest_image(difference[i], i);
  }

 private:
  friend detail::box_access;

  /// The shortest image of a difference along one axis.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real nearest_image(Real along, int axis) const {
    return along - std::rint(along * static_cast<Real>(inverses_[axis])) * static_cast<Real>(sides_[axis]);
  }

  double sides_[3] = {}, inverses_[3] = {};
  bool is_valid_;
};

namespace detail {

template <class Real>
struct vector3 {
  Real x, y, z;

  [[nodiscard]] HEDDLE_HOST_DEVICE Real dot(const vector3& v) const { return x * v.x + y * v.y + z * v.z; }
  [[nodiscard]] HEDDLE_HOST_DEVICE vector3 plus(const vector3& v, Real times = 1) const {
    return {x + times * v.x, y + times * v.y, z + times * v.z};
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE vector3 cross(const vector3& v) const {
    return {y * v.z - z * v.y, z * v.x - x * v.z, x * v.y - y * v.x};
  }

  template <class To>
  [[nodiscard]] HEDDLE_HOST_DEVICE vector3<To> over(Real divisor) const {
    return {static_cast<To>(x / divisor), static_cast<To>(y / divisor), static_cast<To>(z / divisor)};
  }
};

/// Moves by whole steps that shorten a vector. The first three, with the dual basis for gauges, bring it near the
/// origin. The other seven cross the faces of the lattice's Voronoi cell, so a vector that none of them shortens is the
/// shortest.
template <class Real>
struct lattice_moves {
  static constexpr int count = 10;
  static constexpr int max_rounds = 32;  // only rounding on a face takes more than a few
  static constexpr Real min_squares = std::numeric_limits<Real>::min() * 0x1p16F;
  vector3<Real> steps[count], gauges[count];

  [[nodiscard]] HEDDLE_HOST_DEVICE vector3<Real> shortest(vector3<Real> v) const {
    const auto move = [&](int i) {
      const Real times = v.dot(gauges[i]);
      v = v.plus(steps[i], -std::rint(times));
      return std::fabs(times) > Real{0.5};
    };
    HEDDLE_UNROLL
    for (int i = 0; i < 3; ++i) move(i);
    bool moved = true;
    for (int round = 0; moved && round < max_rounds; ++round) {
      moved = false;
      HEDDLE_UNROLL
      for (int i = 3; i < count; ++i) moved = move(i) || moved;
    }
    return v;
  }

  [[nodiscard]] __host__ __device__ __noinline__ Real shortest_length(vector3<Real> v) const {
    v = shortest(v);
    const Real squares = v.dot(v);
    return squares > min_squares && squares < infinity<Real> ? finite_root(squares) : rescaled_length(v.x, v.y, v.z);
  }
};

}  // namespace detail

/// A periodic box of any shape, for points in at most three dimensions. As a metric, it is the Euclidean distance to
/// the nearest periodic image, however skewed the box is. As an option of radius_neighbors or build_index, it is the
/// cell whose images are searched, and the points must have three dimensions. Construct it on the host, and pass it to
/// kernels by value.
class triclinic_box {
  using vector = detail::vector3<double>;

 public:
  /// From its three edges, one in each row.
  explicit triclinic_box(const double (&edges)[3][3]) {
    vector base[4];
    for (int i = 0; i < 3; ++i) edges_[i] = base[i] = {edges[i][0], edges[i][1], edges[i][2]};
    const double max_volume = std::sqrt(base[0].dot(base[0]) * base[1].dot(base[1]) * base[2].dot(base[2]));
    is_valid_ = std::fabs(base[0].dot(base[1].cross(base[2]))) > 1e-9 * max_volume;
    if (!is_valid_) return;
    shorten(base);
    make_obtuse(base);
    const double volume = base[0].dot(base[1].cross(base[2]));
    for (int i = 0; i < 3; ++i) set_move(i, base[i], base[(i + 1) % 3].cross(base[(i + 2) % 3]), volume);
    for (int i = 0; i < 7; ++i) {
      const vector step = i < 4 ? base[i] : base[i - 4].plus(base[3]);
      set_move(3 + i, step, step, step.dot(step));
    }
  }

  /// From a crystallographer's sides and angles, in degrees: a lies along x, and b in the plane of x and y.
  static triclinic_box from_cell(double a, double b, double c, double alpha, double beta, double gamma) {
    const auto cosine = [](double degrees) { return std::cos(degrees * std::atan(1.0) / 45); };
    const double sine = std::sqrt(1 - cosine(gamma) * cosine(gamma));
    const double y = (cosine(alpha) - cosine(beta) * cosine(gamma)) / sine;
    const double z = std::sqrt(1 - cosine(beta) * cosine(beta) - y * y);
    const double edges[3][3] = {{a, 0, 0}, {b * cosine(gamma), b * sine, 0}, {c * cosine(beta), c * y, c * z}};
    return triclinic_box(edges);
  }

  /// Whether the edges are finite and span a volume.
  [[nodiscard]] bool is_valid() const { return is_valid_; }

  /// The length of the shortest image of a difference.
  [[nodiscard]] HEDDLE_HOST_DEVICE float length(float x, float y, float z) const {
    return in_float_.shortest_length({x, y, z});
  }
  /// The same in double.
  [[nodiscard]] HEDDLE_HOST_DEVICE double length(double x, double y, double z) const {
    return in_double_.shortest_length({x, y, z});
  }

  /// Replaces a difference, of float or double, by its shortest image.
  template <class Real>
  HEDDLE_HOST_DEVICE void wrap(Real (&difference)[3]) const {
    const auto image = moves_in(Real{}).shortest({difference[0], difference[1], difference[2]});
    difference[0] = image.x;
    difference[1] = image.y;
    difference[2] = image.z;
  }

 private:
  friend detail::box_access;

  HEDDLE_HOST_DEVICE const detail::lattice_moves<float>& moves_in(float /*type*/) const { return in_float_; }
  HEDDLE_HOST_DEVICE const detail::lattice_moves<double>& moves_in(double /*type*/) const { return in_double_; }

  /// Takes multiples of each edge from the others, which spares make_obtuse many small steps.
  static void shorten(vector (&base)[4]) {
    for (bool changed = true; changed;) {
      changed = false;
      for (int pair = 0; pair < 6; ++pair) {
        const vector& other = base[(pair + 1 + pair / 3) % 3];
        const double times = base[pair % 3].dot(other) / other.dot(other);
        if (std::fabs(times) < 0.501) continue;
        base[pair % 3] = base[pair % 3].plus(other, -std::rint(times));
        changed = true;
      }
    }
  }

  /// Selling's reduction, to four vectors that add up to 0 and make no acute angle.
  static void make_obtuse(vector (&base)[4]) {
    base[3] = vector{}.plus(base[0], -1).plus(base[1], -1).plus(base[2], -1);
    for (int pair = 0; pair < 16; ++pair) {
      const int i = pair / 4;
      const int j = pair % 4;
      const vector one = base[i];
      if (i == j || one.dot(base[j]) <= 1e-12 * std::sqrt(one.dot(one) * base[j].dot(base[j]))) continue;
      for (int k = 0; k < 4; ++k) {
        if (k != j) base[k] = base[k].plus(one, k == i ? -2 : 1);
      }
      pair = 0;
    }
  }

  void set_move(int i, const vector& step, const vector& gauge, double divisor) {
    in_double_.steps[i] = step;
    in_double_.gauges[i] = gauge.over<double>(divisor);
    in_float_.steps[i] = step.over<float>(1);
    in_float_.gauges[i] = gauge.over<float>(divisor);
  }

  detail::lattice_moves<float> in_float_ = {};
  detail::lattice_moves<double> in_double_ = {};
  vector edges_[3] = {};
  bool is_valid_;
};

namespace detail {

/// What the library needs of the boxes beyond their public members.
struct box_access {
  /// The side along an axis, or 0 if that does not repeat.
  static double side(const orthorhombic_box& box, int axis) { return box.sides_[axis]; }

  /// An edge as it was given.
  static vector3<double> edge(const triclinic_box& box, int number) { return box.edges_[number]; }

  template <class Real>
  static HEDDLE_HOST_DEVICE Real nearest_image(const orthorhombic_box& box, Real along, int axis) {
    return box.nearest_image(along, axis);
  }
};

}  // namespace detail
}  // namespace heddle
