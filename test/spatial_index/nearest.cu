#include <heddle/pairwise_distance.cuh>

#include "radius_neighbors/problem.cuh"

namespace test {
namespace {

/// Refuses the memory of an index, so that nearest_neighbors tries all pairs.
struct without_index {
  std::size_t index_bytes;
  int refusals = 0;

  void* allocate(std::size_t bytes, cudaStream_t stream) {
    void* block = nullptr;
    const bool refuses = bytes == index_bytes + 256;
    refusals += int{refuses};
    return refuses || cudaMallocAsync(&block, bytes, stream) != cudaSuccess ? nullptr : block;
  }
  static void deallocate(void* block, std::size_t /*bytes*/, cudaStream_t stream) { cudaFreeAsync(block, stream); }
};

/// The call must take the index, and give the bits of all pairs. Only up to three dimensions are compiled.
template <class T, index_t Dimensions = 3, class... Options>
void check_index(const heddle::gpu& on, trial& t, const tensor& left, const tensor& right, index_t count, index_t sets,
                 Options... options) {
  using real = heddle::accumulator_t<T>;
  const auto p = with_fixed_last<Dimensions>(t.input<T, 2>("p", left));
  const auto q = &left == &right ? p : with_fixed_last<Dimensions>(t.input<T, 2>("q", right));
  const shape extents{left.extents[0], count};
  const output_view<real, 2> near[] = {t.output<real, 2>("near", extents), t.output<real, 2>("all near", extents)};
  const output_view<int, 2> which[] = {t.output<int, 2>("which", extents), t.output<int, 2>("all which", extents)};
  without_index allocator{heddle::spatial_index<real>::bytes(right.extents[0], sets)};
  heddle::nearest_neighbors(on, p, q, near[0], which[0], options...);
  heddle::nearest_neighbors(on.with_allocator(allocator), p, q, near[1], which[1], options...);
  CHECK(allocator.refusals == 1);
  CHECK(t.matches(near[0], t.result(near[1]), exactly));
  CHECK(t.matches(which[0], t.result(which[1]), exactly));
}

constexpr index_t many = 33000;

using change = std::function<double(index_t, double)>;

tensor changed(const tensor& points, const change& each) {
  return tabulate(points.extents, [&](index_t at) { return each(at, points[at]); });
}

struct has_far_index {
  __host__ __device__ bool operator()(index_t i, index_t j) const { return i % 1000 != 1 && (j - i) % 7 == 3; }
};

}  // namespace

HEDDLE_GPU_TEST("the index gives the neighbours and ties of all pairs", "[spatial_index][nearest_neighbors]") {
  const std::vector<change> changes{
      [](index_t /*at*/, double x) { return x; },
      [](index_t /*at*/, double x) { return std::round(8 * x); },          // ties and copies
      [](index_t at, double x) { return at / 3 % 2 == 0 ? 0.5 : x; },      // one point, many times
      [](index_t /*at*/, double x) { return 1 / x; },                      // a long tail
      [](index_t at, double x) { return at % 1000 == 0 ? 1e8 * x : x; },   // outliers, from which all points tie
      [](index_t at, double x) { return at % 1000 == 0 ? 1e30 * x : x; },  // and whose squares overflow
      [](index_t /*at*/, double x) { return 0x1p69 * x; },                 // distances at the ends of the plain range
      [](index_t /*at*/, double x) { return 0x1p-51 * x; },
      [](index_t at, double x) {
        return at % 101 == 0 ? std::array{not_a_number, infinity, -infinity}[at / 303 % 3] : x;
      }};
  for (const change& each : changes) {
    trial t(on);
    const tensor points = changed(t.uniform({many, 3}), each);
    check_index<float>(on, t, points, points, 16, 1);
    check_index<float>(on, t, changed(t.uniform({5000, 3}), each), changed(t.uniform({2 * many, 3}), each), 3, 1);
  }
}

HEDDLE_GPU_TEST("the index takes any count, and many queries", "[spatial_index][nearest_neighbors]") {
  trial t(on);
  const tensor points = on_grid(t, {many, 3}, 0, 3);
  for (const index_t count : {1, 32, 33, 128, 200}) check_index<float>(on, t, points, points, count, 1);
  check_index<float>(on, t, t.uniform({500, 3}), t.uniform({40 * many, 3}), 1024, 1);
  check_index<float>(on, t, t.uniform({300001, 3}), t.uniform({9000, 3}), 2, 1);
  check_index<float>(on, t, points, points, 8, 1, heddle::euclidean{0.01});
  // Queries that are sparse among the points, or lie outside them.
  check_index<float>(on, t, t.uniform({many, 3}), t.uniform({30 * many, 3}), 10, 1);
  check_index<float>(on, t, t.uniform({many, 3}, -1, 2), t.uniform({many, 3}), 10, 1);
}

HEDDLE_GPU_TEST("the index takes other types and metrics", "[spatial_index][nearest_neighbors]") {
  trial t(on);
  const tensor points = t.uniform({many, 3}, -3, 3);
  const tensor flat = on_grid(t, {many, 2}, 0, 20);
  check_index<double, 2>(on, t, flat, flat, 5, 1, heddle::manhattan{});
  check_index<double, 2>(on, t, flat, flat, 20, 1, heddle::squared_euclidean{});
  check_index<half>(on, t, points, points, 5, 1, heddle::chebyshev{});
  check_index<float>(on, t, points, points, 5, 1, heddle::orthorhombic_box(4, 6));
  check_index<float>(on, t, points, points, 5, 1, heddle::triclinic_box::from_cell(4, 5, 6, 46.8, 34.4, 78.7),
                     heddle::tile<64, 64>{});
}

HEDDLE_GPU_TEST("the index keeps to sets and filters", "[spatial_index][nearest_neighbors]") {
  trial t(on);
  const tensor points = t.uniform({3 * many, 3});
  const auto offsets = t.input<int, 1>("offsets", list({7, 10, 10, 40000, 40020, 3 * many - 100}));
  check_index<float>(on, t, points, points, 8, 5, heddle::segments{offsets, offsets}, heddle::exclude_self,
                     heddle::where{has_far_index{}});
}

HEDDLE_GPU_TEST("the index takes a batch", "[spatial_index][nearest_neighbors]") {
  trial t(on);
  const auto q = with_fixed_last<3>(t.input<float, 3>("q", t.uniform({3, 20001, 3})));
  for (const auto& p : {q, with_fixed_last<3>(t.input<float, 3>("p", t.uniform({3, 50001, 3})))}) {
    const shape extents{3, p.extent(1), 4};
    const output_view<int, 3> which[] = {t.output<int, 3>("which", extents), t.output<int, 3>("all which", extents)};
    const auto near = t.output<float, 3>("near", extents);
    without_index allocator{heddle::spatial_index<float>::bytes(3 * 20001, 3)};
    heddle::nearest_neighbors(on, p, q, near, which[0]);
    heddle::nearest_neighbors(on.with_allocator(allocator), p, q, near, which[1]);
    CHECK(allocator.refusals == 1);
    CHECK(t.matches(which[0], t.result(which[1]), exactly));
  }
}

}  // namespace test
