#include "nearest_neighbors_backward/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

/// {batch, n, m, count, dimensions}, which collect and sort, take whole and partial runs, and have from no level of
/// chunks to two, for either gradient.
const std::vector<shape> neighbor_sizes{
    {1, 1, 1, 1, 1},       {300, 5, 7, 3, 2},   {2, 200, 2, 1, 16},   {2, 70, 300, 16, 3}, {1, 3, 3000, 1024, 5},
    {3, 33, 41, 100, 32},  {1, 9, 140, 7, 131}, {1, 2, 3, 2, 4099},   {2, 5000, 3, 2, 12}, {1, 2, 50, 5000, 8},
    {1, 16, 40000, 16, 1}, {40, 30, 9, 9, 24},  {1, 3000, 2000, 8, 4}};

scenario neighbor_scenario(const shape& sizes) {
  return {scratch::some, [=](trial& t) {
            const neighbor_problem<float> a(t, sizes);
            return [=](const auto& on, const relocation& at) {
              heddle::nearest_neighbors_backward(on, at(a.p), at(a.q), at(a.d), at(a.indices), at(a.dd), at(a.dp),
                                                 at(a.dq));
            };
          }};
}

const scenarios neighbor_scenarios{neighbor_scenario({2, 30, 40, 4, 3}), neighbor_scenario({2, 700, 15, 8, 20})};

}  // namespace

HEDDLE_TEST_PROMISES("nearest_neighbors_backward", neighbor_scenarios)

HEDDLE_TYPED_TEST("nearest_neighbors_backward is right at any size", "[nearest_neighbors_backward]", float, double,
                  bfloat16) {
  for (const shape& sizes : neighbor_sizes) {
    for (const storage kind : {storage::packed, storage::mixed}) {
      trial t(on, kind);
      const neighbor_problem<T> problem(t, sizes);
      problem.run(on);
      problem.check();
    }
  }
}

HEDDLE_TEST("nearest_neighbors_backward takes leading axes, long indices and half distances",
            "[nearest_neighbors_backward]") {
  for (const index_t n : {6, 90}) {
    trial t(on, storage::mixed);
    const neighbor_problem<half, half, index_t, 5> problem{t, t.uniform({2, 3, 2, n, 19}), t.uniform({2, 3, 2, 11, 19}),
                                                           any_neighbors(t, {2, 3, 2, n, 5}, 11),
                                                           t.uniform({2, 3, 2, n, 5})};
    problem.run(on);
    problem.check();
  }
}

HEDDLE_TYPED_TEST("neighbours' distances of 16 bits cost no accuracy, at either end of their range",
                  "[nearest_neighbors_backward]", half, bfloat16) {
  for (const double size : std::is_same_v<T, half> ? std::vector{2e-7, 1.0, 6e4} : std::vector{1e-30, 1.0, 1e30}) {
    for (const index_t dimensions : {3, 64, 131, 2048}) {
      trial t(on);
      const neighbor_problem<T, T> problem{t, t.uniform({1, 40, dimensions}, -size, size),
                                           t.uniform({1, 30, dimensions}, -size, size),
                                           any_neighbors(t, {1, 40, 5}, 30), t.uniform({1, 40, 5})};
      problem.run(on);
      problem.check();
    }
  }
}

HEDDLE_TEST("a point may be the neighbour of a million", "[nearest_neighbors_backward]") {
  constexpr index_t n = 1'000'003;
  trial t(on);
  // The hub's list starts within a chunk, and its terms all pull one way.
  const tensor indices = tabulate({1, n, 1}, [](index_t at) { return at % 1001 == 0 ? at % 5 : 2; });
  const neighbor_problem<float> problem{t, t.uniform({1, n, 2}, 2, 3), t.uniform({1, 5, 2}), indices,
                                        tensor({1, n, 1}, 1)};
  problem.run(on);
  problem.check();
}

HEDDLE_GPU_TEST("neighbours' gradients are right with the longer chunks of a large problem",
                "[nearest_neighbors_backward]") {
  trial t(on);
  const neighbor_problem<float> problem(t, {1, 1100, 300, 256, 1000});
  problem.run(on);
  problem.check();
}

HEDDLE_TEST("nearest_neighbors_backward gives zeros where there are no pairs", "[nearest_neighbors_backward]") {
  for (const shape& sizes : {shape{2, 5, 0, 3, 3}, shape{2, 500, 0, 70, 3}, shape{2, 0, 70, 4, 8}, shape{0, 4, 4, 2, 3},
                             shape{2, 4, 4, 2, 0}, shape{2, 400, 4, 0, 3}}) {
    trial t(on);
    const neighbor_problem<float> problem(t, sizes);
    problem.run(on);
    problem.check();
  }
}

HEDDLE_TYPED_TEST("near and equal neighbours far from the origin have right gradients", "[nearest_neighbors_backward]",
                  float, double) {
  for (const double spread : {0.0, 1e-4}) {
    trial t(on);
    const tensor points = t.uniform({1, 50, 40}, 100, 100 + spread);
    const neighbor_problem<T> problem{t, points, points, any_neighbors(t, {1, 50, 8}, 50), t.uniform({1, 50, 8})};
    problem.run(on);
    problem.check();
  }
}

HEDDLE_TEST("a NaN spoils only the gradients of the pairs that it is in", "[nearest_neighbors_backward]") {
  for (const index_t n : {20, 200}) {
    trial t(on);
    tensor p = t.uniform({1, n, 1});
    tensor q = t.uniform({1, 10, 1});
    tensor indices = any_neighbors(t, {1, n, 2}, 9);
    tensor gradient = t.uniform({1, n, 2});
    p[0] = q[9] = gradient[0] = gradient[2] = not_a_number;
    indices[0] = indices[1] = -1;
    indices[2] = 4;
    const neighbor_problem<float> problem(t, p, q, indices, gradient);
    problem.run(on);
    problem.check();
  }
}

HEDDLE_TEST("either gradient of the neighbours may be left out", "[nearest_neighbors_backward]") {
  trial t(on);
  const neighbor_problem<float> a(t, {2, 70, 20, 80, 6});
  heddle::nearest_neighbors_backward(on, a.p, a.q, a.d, a.indices, a.dd, a.dp, heddle::not_wanted);
  heddle::nearest_neighbors_backward(on, a.p, a.q, a.d, a.indices, a.dd, heddle::not_wanted, a.dq);
  a.check();
}

HEDDLE_TEST("a neighbour out of range is bad data, and adds nothing", "[nearest_neighbors_backward][errors]") {
  for (const index_t n : {4, 400}) {
    for (const double bad : {-2.0, 5.0, 2e9}) {
      trial t(on);
      tensor indices = any_neighbors(t, {2, n, 3}, 5);
      indices[13] = bad;
      const neighbor_problem<float> problem{t, t.uniform({2, n, 3}), t.uniform({2, 5, 3}), indices,
                                            t.uniform({2, n, 3})};
      CHECK(reports_bad_data(on, [&] { problem.run(on); },
                             {"heddle::nearest_neighbors_backward: index[13] is out of range"}));
      problem.check();
    }
  }
}

HEDDLE_TEST("nearest_neighbors_backward refuses wrong arguments", "[nearest_neighbors_backward][errors]") {
  trial t(on);
  const neighbor_problem<float> a(t, {2, 4, 5, 2, 3});
  const auto refuses = [&](const auto& d, const auto& indices, const auto& dd, const auto& dp, const auto& dq,
                           const std::string& name, const std::string& phrase) {
    return t.refuses([&] { heddle::nearest_neighbors_backward(on, a.p, a.q, d, indices, dd, dp, dq); },
                     {"heddle::nearest_neighbors_backward: " + name, phrase});
  };
  CHECK(refuses(a.q, a.indices, a.dd, a.dp, a.dq, "distances", "[2, 4, 3]"));
  CHECK(refuses(a.p, a.indices, a.dd, a.dp, a.dq, "indices", "[2, 4, 3]"));
  CHECK(refuses(a.d, a.indices, a.p, a.dp, a.dq, "d_distances", "[2, 4, 2]"));
  CHECK(refuses(a.d, a.indices, a.dd, a.dq, a.dq, "dp", "[2, 4, 3]"));
  CHECK(refuses(a.d, a.indices, a.dd, a.dp, a.dp, "dq", "[2, 5, 3]"));

  const auto repeated = [](const auto& view, index_t rows, index_t columns) {
    return heddle::strided_view(view.data_handle(), std::array<index_t, 3>{2, rows, columns}, std::array<index_t, 3>{});
  };
  constexpr index_t many = index_t{1} << 30;
  CHECK(refuses(repeated(a.d, 4, many), repeated(a.indices, 4, many), repeated(a.dd, 4, many), a.dp, a.dq, "indices",
                "fewer than 2^31"));
  CHECK(t.refuses(
      [&] {
        heddle::nearest_neighbors_backward(on, a.p, repeated(a.q, many, 3), a.d, a.indices, a.dd, a.dp,
                                           heddle::not_wanted);
      },
      {"q [2, 1073741824, 3]", "fewer than 2^31"}));
}

}  // namespace test
