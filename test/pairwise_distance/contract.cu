#include "pairwise_distance/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

scenario distance_scenario(scratch need, const shape& sizes) {
  return {need, [=](trial& t) {
            const distance_problem<float> points(t, sizes);
            return [=](const auto& on, const relocation& at) {
              heddle::pairwise_distance(on, at(points.p), at(points.q), at(points.d));
            };
          }};
}

const scenarios distance_scenarios{distance_scenario(scratch::none, {2, 30, 40, 3}),
                                   distance_scenario(scratch::dispensable, {1, 600, 2000, 250})};

}  // namespace

HEDDLE_TEST_PROMISES("pairwise_distance", distance_scenarios)

HEDDLE_TEST("pairwise_distance refuses wrong arguments", "[pairwise_distance][errors]") {
  trial t(on);
  const auto p = t.in_out<float, 3>("p", t.uniform({2, 4, 3}));
  const auto q = t.input<float, 3>("q", t.uniform({2, 3, 3}));
  const auto d = t.output<float, 3>("d", {2, 4, 3});
  const auto flat = t.input<float, 3>("flat", t.uniform({2, 3, 2}));
  const auto single = t.input<float, 3>("single", t.uniform({1, 3, 3}));
  const std::string call = "heddle::pairwise_distance: ";
  CHECK(t.refuses([&] { heddle::pairwise_distance(on, p, flat, d); }, {call + "q", "[2, 3, 2]", "[2, 4, 3]"}));
  CHECK(t.refuses([&] { heddle::pairwise_distance(on, p, single, d); }, {call + "q", "[1, 3, 3]", "[2, 4, 3]"}));
  CHECK(t.refuses([&] { heddle::pairwise_distance(on, q, p, d); }, {call + "d", "[2, 4, 3]", "[2, 3, 4]"}));
  CHECK(t.refuses([&] { heddle::pairwise_distance(on, p, q, p); }, {call + "d", "overlaps p"}));
  CHECK(t.refuses([&] { heddle::pairwise_distance(on, p, q, d, heddle::euclidean{-1}); }, {call + "eps"}));
}

HEDDLE_GPU_TEST("scratch that does not fit leaves a pending CUDA error alone", "[nearest_neighbors][api_errors]") {
  // cosine copies the points, and no GPU can hold so many.
  trial t(on);
  const auto one = t.input<float, 3>("one", tensor({1, 1, 2}, 1));
  const auto many = heddle::strided_view(one.data_handle(), {1, index_t{1} << 40, 2}, {0, 0, 1});
  const auto near = t.output<float, 3>("near", {1, 1, 1});
  const auto which = t.output<index_t, 3>("which", {1, 1, 1});
  REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  const heddle::status outcome = heddle::nearest_neighbors(on, one, many, near, which, heddle::cosine{}, std::nothrow);
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
  CHECK(outcome.code() == heddle::errc::out_of_memory);
}

}  // namespace test
