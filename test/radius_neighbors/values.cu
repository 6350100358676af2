#include <set>

#include "radius_neighbors/problem.cuh"

namespace test {
namespace {

/// A lower triangle whose diagonal is at least twice the rest, with some edges of zeros.
tensor draw_cells(trial& t, index_t sets, index_t k, double side) {
  tensor cells = on_grid(t, {sets, k, k}, -side / 4, side / 4);
  for (index_t row = 0; row < sets * k; ++row) {
    const bool repeats = !t.one_in(4);
    cells[row * k + row % k] += side;
    for (index_t c = 0; c < k; ++c) {
      if (!repeats || c > row % k) cells[row * k + c] = 0;
    }
  }
  return cells;
}

/// Some sets are empty, and some rows at both ends may be in none.
tensor draw_offsets(trial& t, index_t sets, index_t rows) {
  tensor offsets = t.integers({sets + 1}, 0, rows);
  std::sort(offsets.values.begin(), offsets.values.end());
  if (!t.one_in(3)) offsets[0] = 0;
  if (!t.one_in(3)) offsets[sets] = static_cast<double>(rows);
  return offsets;
}

/// Small cells, with unwrapped points and cutoffs of up to a whole side.
reference::space draw_crystals(trial& t) {
  const index_t k = t.integer(1, 3);
  const index_t sets = t.extent(12);
  reference::space given;
  given.p = on_grid(t, {t.extent(60), k}, -3, 5);
  given.p_offsets = draw_offsets(t, sets, given.p.extents[0]);
  const bool is_own = t.one_in(2);
  given.q = is_own ? given.p : on_grid(t, {t.extent(60), k}, -3, 5);
  given.q_offsets = is_own ? given.p_offsets : draw_offsets(t, sets, given.q.extents[0]);
  given.cutoffs = on_grid(t, {given.p.extents[0]}, 0, 4);
  given.cells = draw_cells(t, sets, k, 4);
  given.reach = 8;
  return given;
}

struct has_even_sum {
  __host__ __device__ bool operator()(index_t i, index_t j) const { return (i + j) % 2 == 0; }
};

}  // namespace

HEDDLE_TYPED_TEST("radius_neighbors finds every image in small skewed cells", "[radius_neighbors]", float, double) {
  for (int round = 0; round < 40; ++round) {
    trial t(on, storage::mixed);
    check_space<T>(on, t, draw_crystals(t));
  }
}

HEDDLE_TEST("radius_neighbors leaves out loops, mirrored edges and what where refuses", "[radius_neighbors]") {
  for (int round = 0; round < 20; ++round) {
    trial t(on, storage::mixed);
    const reference::space given = draw_crystals(t);
    const edge_list all = reference::edges_within(given);
    check_space<float>(on, t, given, only(all, is_not_loop), heddle::exclude_self);
    check_space<float>(on, t, given, only(all, is_in_half), heddle::half_list);
    const auto is_kept = [](const reference::edge& e) {
      return is_not_loop(e) && is_in_half(e) && has_even_sum{}(e.row, e.column);
    };
    check_space<float>(on, t, given, only(all, is_kept), heddle::half_list, heddle::exclude_self,
                       heddle::where{has_even_sum{}});
  }
}

HEDDLE_TYPED_TEST("radius_neighbors finds what all pairs do among sorted points", "[radius_neighbors]", float, double) {
  // {n, m, k, sets}, where an n of 0 makes p the same as q. Many rows fill a warp with queries.
  for (const shape& sizes : {shape{0, 2500, 3, 1}, shape{0, 1500, 2, 3}, shape{700, 1025, 1, 1}, shape{0, 4000, 3, 300},
                             shape{70000, 600, 3, 40}, shape{9000, 1100, 2, 2}, shape{3, 40000, 3, 1}}) {
    trial t(on, storage::mixed);
    reference::space given;
    given.q = on_grid(t, {sizes[1], sizes[2]}, 0, 12);
    given.q_offsets = draw_offsets(t, sizes[3], sizes[1]);
    given.p = sizes[0] == 0 ? given.q : on_grid(t, {sizes[0], sizes[2]}, 0, 12);
    given.p_offsets = sizes[0] == 0 ? given.q_offsets : draw_offsets(t, sizes[3], sizes[0]);
    given.cutoffs = tensor({given.p.extents[0]}, std::array{0.25, 0.75, 1.5}[sizes[2] - 1]);
    given.cells = draw_cells(t, sizes[3], sizes[2], 24);
    for (index_t at = 0; at < given.cells.size(); ++at) given.cells[at] = std::round(given.cells[at] * 12) / 16;
    given.reach = 1;
    check_space<T>(on, t, given);
  }
}

HEDDLE_TEST("radius_neighbors is right on uneven points", "[radius_neighbors]") {
  const std::vector<std::function<double(index_t, double)>> changes{
      [](index_t at, double x) { return at == 3000 ? 0x1p100 : x; },              // a far outlier
      [](index_t at, double x) { return at / 3 % 2 == 0 ? x : x + 0x1p18; },      // two clusters in a void
      [](index_t at, double x) { return at / 3 % 5 == 0 ? 2 : x; },               // many copies
      [](index_t at, double x) { return at % 3 == 1 ? 0 : 4 * x; },               // a plane
      [](index_t at, double x) { return at % 3 == 0 ? 40 * x : 1; },              // a line
      [](index_t /*at*/, double x) { return std::round(64 / (x + 0.0625)) / 4; }  // a long tail
  };
  for (const auto& change : changes) {
    trial t(on);
    const tensor even = on_grid(t, {2000, 3}, 0, 8);
    const tensor points = tabulate(even.extents, [&](index_t at) { return change(at, even[at]); });
    check_space(on, t, one_set(points, points, 1));
  }
}

HEDDLE_TEST("a point that is not finite is nobody's neighbour", "[radius_neighbors]") {
  for (const index_t count : {40, 1200}) {
    for (const tensor& cell : {tensor{}, cell_of(3, {8, 0, 0, 1, 8, 0, 0, 0, 0})}) {
      trial t(on);
      tensor points = on_grid(t, {count, 3}, 0, 8);
      for (index_t at = 0; at < points.size(); at += 7)
        points[at] = std::array{not_a_number, infinity, -infinity}[at / 21 % 3];
      reference::space given = one_set(points, points, 2, cell, 2);
      given.cutoffs[1] = not_a_number;
      given.cutoffs[3] = -1;
      if (cell.size() == 0) given.cutoffs[5] = infinity;
      check_space(on, t, given);
    }
  }
}

HEDDLE_TEST("radius_neighbors takes no points, and a cutoff of 0", "[radius_neighbors]") {
  trial t(on);
  const tensor points({4, 2}, {1, 1, 2, 2, 1, 1, 1, 1.0625});
  check_space(on, t, one_set(points, points, 0));
  check_space(on, t, one_set(points, tensor({0, 2}), 1));
  check_space(on, t, one_set(tensor({0, 2}), points, 1));
}

HEDDLE_TEST("radius_neighbors takes the boxes of the other calls, and 64-bit outputs", "[radius_neighbors]") {
  trial t(on, storage::mixed);
  const tensor points = on_grid(t, {30, 3}, -4, 4);
  const auto p = t.input<double, 2>("p", points, 0);
  const auto check_box = [&](const auto& box, const tensor& cell) {
    const edge_list expected = reference::edges_within(one_set(points, points, 2.5, cell, 9));
    const edge_arrays<double, index_t> out(t, 30, static_cast<index_t>(expected.size()), 3);
    out.with_geometry(
        [&](auto... geometry) { heddle::radius_neighbors(on, p, p, 2.5, out.pattern(), box, geometry...); });
    out.check(expected, /*has_geometry=*/true);
  };
  check_box(heddle::orthorhombic_box(3, infinity, 2), cell_of(3, {3, 0, 0, 0, 0, 0, 0, 0, 2}));
  // Shifts count the edges as they were given, although this box shortens its own.
  const double edges[3][3] = {{4, 0, 0}, {5, 3, 0}, {-1, 1, 4}};
  check_box(heddle::triclinic_box(edges), cell_of(3, {4, 0, 0, 5, 3, 0, -1, 1, 4}));

  const auto flat = t.input<double, 2>("flat", tensor({1, 2}), 0);
  const auto offsets = t.output<int, 1>("offsets", {2});
  heddle::radius_neighbors(on, flat, flat, 1, heddle::csr{offsets, heddle::not_wanted},
                           heddle::orthorhombic_box(1, 1, 1));
  CHECK(t.matches(offsets, list({0, 5}), exactly));
}

HEDDLE_TEST("an edge and its mirror are found together, with opposite vectors", "[radius_neighbors]") {
  // Distances that are equal on paper, as in this crystal, round to both sides of the cutoff.
  trial t(on);
  const tensor points = tabulate(
      {729, 3}, [](index_t at) { return 0.7 * static_cast<double>(at / 3 / std::array{81, 9, 1}[at % 3] % 9) + 11.3; });
  const auto p = t.input<float, 2>("p", points);
  const edge_arrays<float> out(t, 729, 729 * 7, 3);
  out.with_geometry([&](auto... geometry) {
    heddle::radius_neighbors(on, p, p, 0.7, out.pattern(), heddle::orthorhombic_box(6.3, 6.3, 6.3), geometry...);
  });
  const edge_list found = out.read(/*has_shifts=*/true);
  CHECK(found.size() > 729 * 2);
  CHECK(found.size() < 729 * 6);
  const std::set<reference::edge> sorted(found.begin(), found.end());
  const auto has_mirror = [&](const reference::edge& e) {
    const auto mirror = sorted.find({e.column, e.row, {-e.shift[0], -e.shift[1], -e.shift[2]}, {}, 0});
    const auto is_opposite = [](double a, double b) { return a == -b; };
    return mirror != sorted.end() && e.distance <= 0.7F &&
           std::equal(e.displacement.begin(), e.displacement.end(), mirror->displacement.begin(), is_opposite);
  };
  CHECK(std::all_of(found.begin(), found.end(), has_mirror));
}

HEDDLE_TEST("radius_neighbors in many dimensions gives ascending columns", "[radius_neighbors]") {
  for (const shape& sizes : {shape{1, 1, 4, 1}, shape{70, 600, 4, 1}, shape{333, 333, 40, 7}}) {
    trial t(on, storage::mixed);
    const index_t k = sizes[2];
    reference::space given{on_grid(t, {sizes[0], k}, 0, 1),        on_grid(t, {sizes[1], k}, 0, 1),
                           tensor({sizes[0]}, k < 10 ? 0.5 : 2.5), draw_offsets(t, sizes[3], sizes[0]),
                           draw_offsets(t, sizes[3], sizes[1]),    {}};
    given.q[given.q.size() / 2] = infinity;
    const edge_list expected = only(reference::edges_within(given), is_in_half);
    const edge_arrays<float> out(t, sizes[0], static_cast<index_t>(expected.size()), k);
    heddle::radius_neighbors(on, t.input<float, 2>("p", given.p, 0), t.input<float, 2>("q", given.q, 0),
                             given.cutoffs[0], out.pattern(), heddle::half_list,
                             heddle::segments{t.input<int, 1>("p_offsets", given.p_offsets, 0),
                                              t.input<int, 1>("q_offsets", given.q_offsets, 0)},
                             heddle::edge_distances{out.distances}, heddle::edge_displacements{out.displacements});
    out.check(expected, /*has_geometry=*/true);
    const edge_list found = out.read(/*has_shifts=*/false);
    CHECK(std::is_sorted(found.begin(), found.end()));
  }
}

HEDDLE_GPU_TEST("many rows get the same columns from one search as from two", "[radius_neighbors]") {
  // The dense core has more edges than the first search keeps, and the rest has fewer.
  constexpr index_t count = 80001;
  trial t(on);
  const tensor even = t.uniform({count, 3});
  const auto p =
      t.input<float, 2>("p", tabulate(even.extents, [&](index_t at) { return even[at] / (at < 9000 ? 12 : 1); }));
  const auto offsets = t.output<int, 1>("offsets", {count + 1});
  heddle::radius_neighbors(on, p, p, 0.03, heddle::csr{offsets, heddle::not_wanted}, heddle::half_list);
  const auto edges = static_cast<index_t>(t.result(offsets)[count]);
  const auto of_two = t.output<int, 1>("of two", {edges});
  heddle::radius_neighbors(on, p, p, 0.03, heddle::csr{offsets, of_two}, heddle::half_list, heddle::keep_offsets);
  const tensor expected = t.result(of_two);
  const auto of_one = t.output<int, 1>("of one", {edges});
  heddle::radius_neighbors(on, p, p, 0.03, heddle::csr{offsets, of_one}, heddle::half_list);
  CHECK(t.matches(of_one, expected, exactly));

  const auto part = t.output<int, 1>("part", {edges - 9999});
  const auto overflow = [&] {
    heddle::radius_neighbors(on, p, p, 0.03, heddle::csr{offsets, part}, heddle::half_list);
  };
  CHECK(reports_bad_data(on, overflow, {"room"}));
  CHECK(t.matches(part, tabulate({edges - 9999}, [&](index_t e) { return expected[e]; }), exactly));
}

HEDDLE_GPU_TEST("each of a million points of a periodic grid has its six neighbours", "[radius_neighbors]") {
  constexpr index_t side = 103;
  constexpr index_t count = side * side * side;
  constexpr std::array<index_t, 3> steps{side * side, side, 1};
  trial t(on);
  const auto p =
      t.input<float, 2>("p", tabulate({count, 3}, [&](index_t at) { return at / 3 / steps[at % 3] % side; }));
  const auto offsets = t.output<int, 1>("offsets", {count + 1});
  const auto columns = t.output<int, 1>("columns", {6 * count});
  heddle::radius_neighbors(on, p, p, 1.2, heddle::csr{offsets, columns}, heddle::orthorhombic_box(side, side, side),
                           heddle::exclude_self);
  CHECK(t.matches(offsets, tabulate({count + 1}, [](index_t row) { return 6 * row; }), exactly));
  tensor found = t.result(columns);
  tensor expected = tabulate({6 * count}, [&](index_t at) {
    const index_t step = steps[at % 3];
    const index_t along = at / 6 / step % side;
    return at / 6 + ((along + (at % 6 < 3 ? 1 : side - 1)) % side - along) * step;
  });
  for (index_t at = 0; at < 6 * count; at += 6) {
    std::sort(&found[at], &found[at] + 6);
    std::sort(&expected[at], &expected[at] + 6);
  }
  CHECK(compare(found, expected, exactly));
}

}  // namespace test
