#include <numeric>

#include "nearest_neighbors_backward/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("nearest_neighbors_backward takes points past 2^31 elements", "[nearest_neighbors_backward][large]") {
  // Only the last points of either set are in pairs. Half of those lie past 2^31 elements.
  constexpr index_t dimensions = 4096;
  constexpr index_t used = 64;
  constexpr index_t count = 3;
  constexpr index_t first = (index_t{1} << 31) / dimensions - used / 2;
  constexpr index_t points = first + used;
  const auto view_of = [&](float* data) { return heddle::view(data, 1, index_t{points}, index_t{dimensions}); };
  const auto values_of = [&](const large_matrix<float>& matrix, index_t from) {
    shape rows(used);
    std::iota(rows.begin(), rows.end(), from);
    return tensor({1, used, dimensions}, matrix.rows(rows).values);
  };
  const auto for_all_points = [&](const tensor& of_used, double of_others) {
    return tabulate({1, points, count},
                    [&](index_t at) { return at < first * count ? of_others : of_used[at - first * count]; });
  };

  // q starts `used` rows after p, in the same memory.
  const large_matrix<float> noise(points + used, dimensions);
  noise.randomize();
  const auto p = view_of(noise.data());
  const auto q = view_of(noise.data() + used * dimensions);
  const tensor left = values_of(noise, first);
  const tensor right = values_of(noise, first + used);
  trial t(on);
  const tensor which = any_neighbors(t, {1, used, count}, used);
  const tensor gradient = t.integers(which.extents, -9, 9);
  const tensor moved = tabulate(which.extents, [&](index_t at) { return which[at] < 0 ? -1 : which[at] + first; });
  const auto indices = t.input<int, 3>("indices", for_all_points(moved, -1));
  const auto d = t.input<float, 3>(
      "distances", for_all_points(reference::neighbor_distances(left, right, which, reference::euclidean), infinity));
  const auto dd = t.input<float, 3>("d_distances", for_all_points(gradient, 1));
  const reference::point_gradients both =
      reference::neighbors_backward(left, right, which, gradient, reference::direction);

  // One gradient at a time, to save memory.
  for (const bool is_of_p : {true, false}) {
    CAPTURE(is_of_p);
    const large_matrix<float> out(points, dimensions);
    if (is_of_p) {
      heddle::nearest_neighbors_backward(on, p, q, d, indices, dd, view_of(out.data()), heddle::not_wanted);
    } else {
      heddle::nearest_neighbors_backward(on, p, q, d, indices, dd, heddle::not_wanted, view_of(out.data()));
    }
    CHECK(compare(values_of(out, first), is_of_p ? both.p : both.q, gradient_tolerance<float>()));
    CHECK(compare(out.rows({0, first - 1}), tensor({2, dimensions}), exactly));
  }
}

}  // namespace test
