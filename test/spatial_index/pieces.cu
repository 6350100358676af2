#include <heddle/warp/nearest_in_index.cuh>

#include "radius_neighbors/problem.cuh"
#include "reference/distances.hpp"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

/// An index in guarded memory that starts off any alignment.
heddle::spatial_index<float> make_index(trial& t, index_t points, index_t sets = 1) {
  const auto words = static_cast<index_t>(heddle::spatial_index<float>::bytes(points, sets) / sizeof(int) + 1);
  char* const memory = reinterpret_cast<char*>(t.output<int, 1>("index", {words}).data_handle());
  return {memory + 1, heddle::spatial_index<float>::bytes(points, sets), points, sets};
}

/// Each point's sum of squared distances, by the warp's search and by one thread's.
__global__ void sum_squares_kernel(heddle::spatial_index<float> index, float cutoff, kernel_view<float, 2> sums) {
  __shared__ heddle::warp::radius_search<float>::storage shared[2];
  const index_t place = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const heddle::spatial_query<float> query = index.query_at(place);
  float total = 0;
  const auto add = [&](const heddle::neighbor<float>& near) { total += near.squared_distance; };
  heddle::warp::for_each_neighbor(shared[threadIdx.x / 32], index, query, cutoff, add);
  if (place >= index.size()) return;
  sums(0, index.index_at(place)) = total;
  total = 0;
  heddle::thread::for_each_neighbor(index, query, cutoff, add);
  sums(1, index.index_at(place)) = total;
}

/// Each point's nearest other: its squared distance by a search that narrows, and its row from the batch's slots.
__global__ void nearest_other_kernel(heddle::spatial_index<float> index, kernel_view<int, 1> which) {
  using search = heddle::warp::radius_search<float>;
  __shared__ search::storage shared;
  const index_t place = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int own = index.index_at(place);
  float least = INFINITY;
  search::run(shared, index, index.query_at(place), INFINITY, [&](const search::batch& batch) {
    const unsigned slots = batch.select([&](const heddle::neighbor<float>& near) {
      if (near.index == own || near.squared_distance >= least) return false;
      least = near.squared_distance;
      return true;
    });
    if (slots != 0) which(own) = batch.index_in(31 - __clz(static_cast<int>(slots)));
    batch.narrow(least);
  });
}

__global__ void five_nearest_kernel(heddle::spatial_index<float> index, kernel_view<const float, 2> p,
                                    kernel_view<int, 2> which) {
  const float position[] = {p(blockIdx.x, 0), p(blockIdx.x, 1), p(blockIdx.x, 2)};
  heddle::warp::top_k<float> list(5);
  heddle::warp::nearest_in_index(list, index, position, 0, heddle::squared_euclidean{}, [](int /*j*/) { return true; });
  list.finish();
  list.for_each([&](int place, const heddle::warp::candidate<float>& each) { which(blockIdx.x, place) = each.index; });
}

}  // namespace

HEDDLE_TEST("an index serves many searches, and no longer needs its points", "[spatial_index]") {
  trial t(on);
  const tensor points = on_grid(t, {900, 3}, -2, 9);
  const tensor others = on_grid(t, {150, 3}, 0, 8);
  const tensor cell = cell_of(3, {8, 0, 0, 2, 8, 0, 0, -1, 8});
  const heddle::spatial_index<float> index = make_index(t, 900);
  {
    trial brief(on);
    heddle::build_index(on, brief.input<float, 2>("q", points), index,
                        heddle::unit_cells{brief.input<float, 3>("cell", cell)});
    on.wait();
  }
  for (const double cutoff : {0.5, 1.75}) {
    const edge_list own = reference::edges_within(one_set(points, points, cutoff, cell, 2));
    const edge_arrays<float> of_own(t, 900, static_cast<index_t>(own.size()), 3);
    of_own.with_geometry(
        [&](auto... geometry) { heddle::radius_neighbors(on, index, index, cutoff, of_own.pattern(), geometry...); });
    of_own.check(own, /*has_geometry=*/true);

    const edge_list expected = reference::edges_within(one_set(others, points, cutoff, cell, 2));
    const edge_arrays<float> out(t, 150, static_cast<index_t>(expected.size()), 3);
    const auto p = t.input<float, 2>("p", others);
    out.with_geometry(
        [&](auto... geometry) { heddle::radius_neighbors(on, p, index, cutoff, out.pattern(), geometry...); });
    out.check(expected, /*has_geometry=*/true);
  }
}

TEST_CASE("adjacent places of an index are adjacent in space, and rows follow them", "[spatial_index][cpu]") {
  for (const int dimensions : {1, 2, 3}) {
    CAPTURE(dimensions);
    const int levels = 6 / dimensions;
    std::array<std::array<int, 3>, 64> by_key{};
    for (std::uint32_t at = 0; at < 64; ++at) {
      const std::uint32_t mask = (1U << levels) - 1;
      std::uint32_t cell[] = {at & mask, at >> levels & mask, at >> 2 * levels};
      const std::array<int, 3> given{static_cast<int>(cell[0]), static_cast<int>(cell[1]), static_cast<int>(cell[2])};
      by_key.at(heddle::detail::hilbert_key(cell, dimensions, levels)) = given;
    }
    const auto jumps = [](const auto& a, const auto& b) {
      return std::abs(a[0] - b[0]) + std::abs(a[1] - b[1]) + std::abs(a[2] - b[2]) != 1;
    };
    CHECK(std::adjacent_find(by_key.begin(), by_key.end(), jumps) == by_key.end());
  }

  const heddle::cpu on;
  trial t(on);
  const auto q = t.input<float, 2>("q", t.uniform({1000, 3}));
  const heddle::spatial_index<float> index = make_index(t, 1000);
  heddle::build_index(on, q, index);
  const edge_arrays<float> out(t, 1, 1000, 3);
  heddle::radius_neighbors(on, t.input<float, 2>("p", tensor({1, 3})), q, 2, out.pattern());
  CHECK(t.matches(out.columns, tabulate({1000}, [&](index_t place) { return index.index_at(place); }), exactly));
}

HEDDLE_TEST("the curve orders the bulk of a set among outliers, and among many empty sets", "[spatial_index]") {
  constexpr index_t count = 8000;
  const auto median_step = [&](index_t sets, const auto& change) {
    trial t(on);
    const tensor even = t.uniform({count, 3});
    const tensor points = tabulate(even.extents, [&](index_t at) { return change(at / 3, even[at]); });
    const auto q = t.input<float, 2>("q", points);
    const auto offsets =
        t.input<int, 1>("offsets", tabulate({sets + 1}, [&](index_t s) { return s == sets ? count : 0; }));
    const auto centre_offsets =
        t.input<int, 1>("centre", tabulate({sets + 1}, [&](index_t s) { return s == sets ? 1 : 0; }));
    const edge_arrays<float> out(t, 1, count, 3);
    heddle::radius_neighbors(on, t.input<float, 2>("p", tensor({1, 3})), q, 1e18, out.pattern(),
                             heddle::segments{centre_offsets, offsets});
    const tensor order = t.result(out.columns);
    std::vector<double> steps;
    for (index_t place = 1; place < count; ++place) {
      steps.push_back(std::abs(points[3 * static_cast<index_t>(order[place])] -
                               points[3 * static_cast<index_t>(order[place - 1])]));
    }
    std::sort(steps.begin(), steps.end());
    return steps[count / 2];
  };
  // Along an axis, a step to a neighbour is about 0.05, and one to any point of the same cube 0.3.
  CHECK(median_step(1, [](index_t i, double x) { return i % 25 == 0 ? 1e9 * (x - 0.5) : x; }) < 0.1);
  CHECK(median_step(count, [](index_t i, double x) { return i % 2 == 0 ? x + 1000 : x; }) < 0.1);
}

HEDDLE_GPU_TEST("a kernel visits the neighbours in an index, by warps or by threads", "[spatial_index]") {
  trial t(on);
  const tensor points = on_grid(t, {2001, 3}, 0, 8);
  const heddle::spatial_index<float> index = make_index(t, 2001);
  heddle::build_index(on, t.input<float, 2>("q", points), index, heddle::orthorhombic_box(8, 8));
  const auto sums = t.output<float, 2>("sums", {2, 2001});
  sum_squares_kernel<<<32, 64>>>(index, 1.5F, sums);
  tensor expected({2, 2001});
  for (const reference::edge& e :
       reference::edges_within(one_set(points, points, 1.5, cell_of(3, {8, 0, 0, 0, 8, 0, 0, 0, 0}), 1))) {
    expected[2001 + e.row] = expected[e.row] += e.distance * e.distance;
  }
  CHECK(t.matches(sums, expected, {0, 1e-12}));
}

HEDDLE_GPU_TEST("a kernel selects from batches, and narrows its search", "[spatial_index]") {
  trial t(on);
  const auto q = t.input<float, 2>("q", t.uniform({1024, 3}));
  const heddle::spatial_index<float> index = make_index(t, 1024);
  heddle::build_index(on, q, index);
  const auto which = t.output<int, 1>("which", {1024});
  nearest_other_kernel<<<32, 32>>>(index, which);
  const tensor all = reference::all_pairs(t.given(q), t.given(q), reference::squared_euclidean);
  const tensor two = reference::nearest(all, 2).indices;
  CHECK(t.matches(which, tabulate({1024}, [&](index_t i) { return two[2 * i + 1]; }), exactly));
}

HEDDLE_GPU_TEST("a kernel finds the nearest points in an index", "[spatial_index]") {
  trial t(on);
  const auto p = t.input<float, 2>("p", on_grid(t, {100, 3}, -1, 2));
  const auto q = t.input<float, 2>("q", on_grid(t, {5000, 3}, 0, 1));
  const heddle::spatial_index<float> index = make_index(t, 5000);
  heddle::build_index(on, q, index);
  const auto which = t.output<int, 2>("which", {100, 5});
  five_nearest_kernel<<<100, 32>>>(index, p, which);
  const tensor all = reference::all_pairs(t.given(p), t.given(q), reference::squared_euclidean);
  CHECK(t.matches(which, reference::nearest(all, 5).indices, exactly));
}

HEDDLE_TEST("an index that does not fit its points is refused", "[spatial_index][errors]") {
  trial t(on);
  const auto q = t.input<float, 2>("q", t.uniform({10, 3}));
  const heddle::spatial_index<float> index = make_index(t, 10);
  const heddle::spatial_index<float> cramped(index.memory(), index.capacity() - 1, 10);
  const heddle::spatial_index<float> of_sets = make_index(t, 10, 2);
  const auto wide = t.input<float, 2>("wide", t.uniform({10, 4}));
  const edge_arrays<float> out(t, 10, 100, 3);
  CHECK(t.refuses([&] { heddle::build_index(on, q, cramped); },
                  {"heddle::build_index: index", "needs " + std::to_string(index.capacity())}));
  CHECK(t.refuses([&] { heddle::build_index(on, q, of_sets); }, {"10 points in 2 sets", "10 in 1"}));
  CHECK(t.refuses([&] { heddle::build_index(on, wide, index); }, {"[10, 4]", "3 dimensions"}));
  CHECK(t.refuses([&] { heddle::radius_neighbors(on, q, of_sets, 1, out.pattern()); }, {"2 sets, but p has 1"}));
  CHECK(t.refuses([&] { heddle::radius_neighbors(on, of_sets, index, 1, out.pattern()); }, {"the same index"}));
}

}  // namespace test
