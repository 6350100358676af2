#pragma once

#include <algorithm>
#include <cmath>

#include "pairwise_distance/problem.cuh"

// Points that are hard on an expansion, on a choice of centre or scale, or on a running selection.

namespace test {

enum class cloud : std::uint8_t {
  uniform,
  loose_clusters,
  tight_clusters,  ///< a few pairs in each tile cancel
  two_clusters,    ///< half of the pairs do
  far_away,
  outlier,
  huge_outlier,
  tiny,
  every_size,  ///< ordinary, huge, tiny and zero in turn
  zero_rows,
  all_equal,
  duplicates,
  curve,
  opposed_curves,  ///< q runs along the curve backwards
  not_finite,
};

inline constexpr std::array all_clouds{
    cloud::uniform,   cloud::loose_clusters, cloud::tight_clusters, cloud::two_clusters,   cloud::far_away,
    cloud::outlier,   cloud::huge_outlier,   cloud::tiny,           cloud::every_size,     cloud::zero_rows,
    cloud::all_equal, cloud::duplicates,     cloud::curve,          cloud::opposed_curves, cloud::not_finite};

/// One of each kind of trouble, for cases that cost more.
inline constexpr std::array main_clouds{cloud::uniform, cloud::tight_clusters, cloud::two_clusters, cloud::every_size,
                                        cloud::not_finite};

/// A layout for each cloud, and another for each `turn`. None is a broadcast, which would change the points.
inline storage storage_for(cloud kind, index_t turn = 0) {
  constexpr std::array kinds{storage::packed, storage::transposed, storage::packed, storage::sliced,
                             storage::padded, storage::packed,     storage::shifted};
  return kinds[(static_cast<index_t>(kind) + turn) % kinds.size()];
}

/// Points of [..., count, k], in T's range. All sets of one kind have the same centres, or the same curve. Huge
/// coordinates are positive, so that an inner product that overflows is infinite in any order.
template <class T>
tensor draw_points(trial& t, cloud kind, const shape& extents, bool is_q = false) {
  constexpr bool is_half = std::is_same_v<T, half>;
  constexpr double large = is_half ? 1e3 : 1e6;
  constexpr double vast = is_half ? 6e4 : 1e30;
  constexpr double minute = is_half ? 1e-6 : 1e-25;
  const index_t dimensions = extents.back();
  const index_t count = product(with_last(extents, 1));
  const tensor centres = random_source(1).uniform({std::min<index_t>(count, 40), dimensions});
  return tabulate(extents, [&](index_t at) {
    const index_t point = at / dimensions;
    const index_t axis = at % dimensions;
    const double noise = t.real(-1, 1);
    const double positive = (3 + noise) / 4;
    const auto centre = [&](index_t clusters) { return centres[point % clusters * dimensions + axis]; };
    const auto on_curve = [&](index_t step) {
      const double along = static_cast<double>(step) / static_cast<double>(count);
      return std::sin(along * (4 + 3 * centres[axis]) + static_cast<double>(axis)) + 0.01 * noise;
    };
    switch (kind) {
      case cloud::uniform:
        break;
      case cloud::loose_clusters:
        return centre(4) + 0.3 * noise;
      case cloud::tight_clusters:
        return centre(40) + 1e-3 * noise;
      case cloud::two_clusters:
        return centre(2) + 1e-3 * noise;
      case cloud::far_away:
        return std::min(1e5, 0.02 / roundoff<T>) + noise;
      case cloud::outlier:
        return point == 0 ? large * positive : noise;
      case cloud::huge_outlier:
        return point == 2 ? vast * positive : noise;
      case cloud::tiny:
        return minute * noise;
      case cloud::every_size:
        return std::array{noise, vast * positive, minute * noise, 0.0}[point % 4];
      case cloud::zero_rows:
        return point % 50 == 2 ? 0 : noise;
      case cloud::all_equal:
        return centre(1);
      case cloud::duplicates:
        return centre(23);
      case cloud::curve:
        return on_curve(point);
      case cloud::opposed_curves:
        return on_curve(is_q ? count - 1 - point : point);
      case cloud::not_finite:
        if (point == 2 && axis == dimensions - 1) return not_a_number;
        if (point > 0 && point == count / 2 && axis == 0) return is_q ? infinity : -infinity;
    }
    return noise;
  });
}

/// The two sets of a call, for sizes {batch, n, m, k}.
template <class T>
struct point_sets {
  point_sets(trial& t, const tensor& left, const tensor& right)
      : p(t.input<T, 3>("p", left)), q(t.input<T, 3>("q", right)) {}

  point_sets(trial& t, const shape& sizes, cloud kind)
      : point_sets{t, draw_points<T>(t, kind, {sizes[0], sizes[1], sizes[3]}),
                   draw_points<T>(t, kind, {sizes[0], sizes[2], sizes[3]}, true)} {
    t.note("cloud " + std::to_string(static_cast<int>(kind)));
  }

  /// Integers from -reach to reach, whose distances are exact and often tie.
  static point_sets of_integers(trial& t, const shape& sizes, index_t reach) {
    return {t, t.integers({sizes[0], sizes[1], sizes[3]}, -reach, reach),
            t.integers({sizes[0], sizes[2], sizes[3]}, -reach, reach)};
  }

  input_view<T, 3> p;
  input_view<T, 3> q;
};

}  // namespace test
