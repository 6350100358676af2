#include "radius_neighbors/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

scenario radius_scenario(index_t n, index_t m, index_t dimensions) {
  return {scratch::some, [=](trial& t) {
            const auto p = t.input<float, 2>("p", t.uniform({n, dimensions}));
            const auto q = t.input<float, 2>("q", t.uniform({m, dimensions}));
            const auto offsets = t.output<int, 1>("result.offsets", {n + 1});
            const auto columns = t.output<int, 1>("result.columns", {n * 40});
            return [=](const auto& on, const relocation& at) {
              heddle::radius_neighbors(on, at(p), at(q), 0.25, heddle::csr{at(offsets), at(columns)});
            };
          }};
}

const scenarios radius_scenarios{radius_scenario(30, 40, 3), radius_scenario(50, 900, 4),
                                 radius_scenario(6000, 3000, 3)};

}  // namespace

HEDDLE_TEST_PROMISES("radius_neighbors", radius_scenarios)

HEDDLE_TEST("too few columns get the first edges, and the offsets tell how many there are",
            "[radius_neighbors][errors]") {
  for (const index_t k : {3, 4}) {
    trial t(on);
    const tensor points = on_grid(t, {700, k}, 0, 3);
    const edge_list expected = reference::edges_within(one_set(points, points, 1));
    const auto edges = static_cast<index_t>(expected.size());
    const auto p = t.input<float, 2>("p", points);
    const edge_arrays<float> whole(t, 700, edges, k);
    heddle::radius_neighbors(on, p, p, 1, heddle::csr{whole.offsets, heddle::not_wanted});
    heddle::radius_neighbors(on, p, p, 1, whole.pattern(), heddle::keep_offsets);
    whole.check(expected, /*has_geometry=*/false);

    for (const index_t room : {index_t{0}, edges / 2, edges - 1}) {
      const edge_arrays<float> part(t, 700, room, k);
      const phrases message{"radius_neighbors", "there are " + std::to_string(edges) + " edges", "room"};
      CHECK(reports_bad_data(on, [&] { heddle::radius_neighbors(on, p, p, 1, part.pattern()); }, message));
      CHECK(t.matches(part.offsets, t.result(whole.offsets), exactly));
      const tensor all = t.result(whole.columns);
      if (room > 0) CHECK(t.matches(part.columns, tabulate({room}, [&](index_t e) { return all[e]; }), exactly));
    }
  }
}

HEDDLE_TEST("kept offsets that are wrong write nothing out of bounds", "[radius_neighbors][errors]") {
  trial t(on);
  const auto p = t.input<float, 2>("p", tensor({4, 3}));
  const auto offsets = t.in_out<int, 1>("offsets", list({-9, -2, 2, 900, 5}));
  const auto columns = t.in_out<int, 1>("columns", tensor({5}));
  heddle::radius_neighbors(on, p, p, 1, heddle::csr{offsets, columns}, heddle::keep_offsets);
  CHECK(t.matches(columns, list({0, 1, 0, 1, 2}), exactly));
}

HEDDLE_GPU_TEST("32-bit offsets that cannot count the edges say so", "[radius_neighbors][errors]") {
  constexpr index_t count = 46342;
  trial t(on);
  const auto p = t.input<float, 2>("p", tensor({count, 3}));
  const auto narrow = t.output<int, 1>("narrow", {count + 1});
  const auto wide = t.output<index_t, 1>("wide", {count + 1});
  CHECK(reports_bad_data(on, [&] { heddle::radius_neighbors(on, p, p, 1, heddle::csr{narrow, heddle::not_wanted}); },
                         {std::to_string(count * count), "64-bit"}));
  CHECK(t.result(narrow)[count] == INT32_MAX);
  heddle::radius_neighbors(on, p, p, 1, heddle::csr{wide, heddle::not_wanted});
  CHECK(t.matches(wide, tabulate({count + 1}, [](index_t row) { return row * count; }), exactly));
}

HEDDLE_TEST("a set with bad data has no edges, and the others are right", "[radius_neighbors][errors]") {
  // Each of the three points has itself and two images along the first axis.
  const auto check_fault = [&](const phrases& message, const tensor& expected, const auto& change) {
    trial t(on);
    reference::space given{tensor({3, 2}), {}, tensor({3}, 1), list({0, 1, 2, 3}), {}, tensor({3, 2, 2})};
    for (index_t set = 0; set < 3; ++set) given.cells[4 * set] = 1;
    change(given);
    const auto p = t.input<float, 2>("p", given.p);
    const auto sets = t.input<int, 1>("sets", given.p_offsets);
    const auto cutoffs = t.input<float, 1>("cutoffs", given.cutoffs);
    const heddle::unit_cells cells{t.input<float, 3>("cells", given.cells)};
    const edge_arrays<float> out(t, 3, 9, 2);
    const auto call = [&] {
      heddle::radius_neighbors(on, p, p, cutoffs, out.pattern(), heddle::segments{sets, sets}, cells);
    };
    CHECK(reports_bad_data(on, call, message));
    CHECK(t.matches(out.offsets, expected, exactly));
  };
  const tensor without_second = list({0, 3, 3, 6});
  check_fault({"cell of set 1"}, without_second, [](reference::space& s) { s.cells[6] = 2; });
  check_fault({"cell of set 1"}, without_second, [](reference::space& s) { s.cells[7] = not_a_number; });
  check_fault({"cell of set 1"}, without_second, [](reference::space& s) { s.cells[4] = infinity; });
  check_fault({"point 1", "2^29 cells"}, without_second, [](reference::space& s) { s.p[2] = 1e9; });
  check_fault({"row 1", "2^20 images"}, without_second, [](reference::space& s) { s.cutoffs[1] = 1e6; });
  check_fault({"row 1", "2^20 images"}, without_second, [](reference::space& s) { s.cutoffs[1] = infinity; });
  check_fault({"offsets of set 2"}, list({0, 3, 6, 6}), [](reference::space& s) { s.p_offsets[3] = 4; });
}

HEDDLE_TEST("radius_neighbors refuses wrong arguments", "[radius_neighbors][errors]") {
  trial t(on);
  const auto p = t.input<float, 2>("p", t.uniform({4, 3}));
  const auto flat = t.input<float, 2>("flat", t.uniform({4, 2}));
  const auto wide = t.input<float, 2>("wide", t.uniform({4, 5}));
  const edge_arrays<float> out(t, 4, 16, 3);
  const auto refuses = [&](const phrases& message, const auto& these, const auto& those, double cutoff,
                           auto... options) {
    return t.refuses([&] { heddle::radius_neighbors(on, these, those, cutoff, out.pattern(), options...); }, message);
  };
  CHECK(refuses({"heddle::radius_neighbors: q", "[4, 2]", "[4, 3]"}, p, flat, 1));
  for (const double cutoff : {-1., not_a_number, infinity, 1e20}) CHECK(refuses({"cutoff"}, p, p, cutoff));
  CHECK(refuses({"result.offsets", "[5]", "[17]"}, t.input<float, 2>("long", t.uniform({16, 3})), p, 1));
  CHECK(refuses({"positive volume"}, p, p, 1, heddle::orthorhombic_box(0)));
  CHECK(refuses({"3 dimensions of a cell"}, wide, wide, 1, heddle::orthorhombic_box(1)));
  CHECK(refuses({"unit_cells", "[4, 2]", "[3, 3]"}, p, p, 1, heddle::unit_cells{flat}));
  CHECK(refuses({"edge_shifts", "[16, 3]", "[16, 2]"}, flat, flat, 1, heddle::edge_shifts{out.shifts}));
}

}  // namespace test
