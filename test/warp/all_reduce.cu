#include <heddle/functors/reducer.cuh>
#include <heddle/thread/softmax.cuh>
#include <heddle/warp/all_reduce.cuh>

#include <algorithm>
#include <numeric>

#include "thread/kernel_view.cuh"
#include "warp/groups.cuh"

namespace test {
namespace {

enum lane_result : std::uint8_t { sum, mean, largest, smallest, log_sum, first, run_time_sum, results };

template <int Lanes, class Reducer>
__device__ float reduce_with(const Reducer& reducer, float term, int stride) {
  return reducer.finish(heddle::warp::all_reduce<Lanes>(reducer.lift(term, 0), reducer, stride), Lanes / stride);
}

template <int Lanes>
__global__ void reduce_lanes(kernel_view<const float, 2> x, int stride, kernel_view<float, 3> y) {
  namespace warp = heddle::warp;
  const auto [row, lane] = place<Lanes>();
  const float own = x(row, lane);
  y(row, lane, sum) = warp::all_sum<Lanes>(own, stride);
  y(row, lane, mean) = reduce_with<Lanes>(heddle::mean_reducer<float>{}, own, stride);
  y(row, lane, largest) = reduce_with<Lanes>(heddle::max_reducer<float>{}, own, stride);
  y(row, lane, smallest) = reduce_with<Lanes>(heddle::min_reducer<float>{}, own, stride);
  y(row, lane, log_sum) = reduce_with<Lanes>(heddle::logsumexp_reducer<float>{}, own, stride);
  y(row, lane, first) = warp::all_reduce<Lanes>(own, [](float lower, float /*upper*/) { return lower; }, stride);
  y(row, lane, run_time_sum) = warp::all_sum(own, warp::lane_group{Lanes});
}

__global__ void take_least(kernel_view<int, 1> x) { x(threadIdx.x) = heddle::warp::all_min(x(threadIdx.x)); }

double expected_of(lane_result which, const std::vector<double>& terms) {
  const auto fold = [&](double start, auto step) { return std::accumulate(terms.begin(), terms.end(), start, step); };
  const double total = fold(0, std::plus{});
  const double most = fold(not_a_number, [](double a, double b) { return std::fmax(a, b); });
  if (which == first) return terms.front();
  if (which == sum || which == run_time_sum || std::isnan(total)) return total;
  if (which == mean) return total / static_cast<double>(terms.size());
  if (which == log_sum) return std::log(fold(0, [](double all, double term) { return all + std::exp(term); }));
  return which == largest ? most : *std::min_element(terms.begin(), terms.end());
}

/// The first group holds a NaN.
template <int Lanes>
void check_all_reduce(const heddle::gpu& on, int stride) {
  CAPTURE(Lanes, stride);
  trial t(on);
  tensor terms = t.uniform({group_count, Lanes});
  terms[Lanes / 2] = not_a_number;
  const auto x = t.input<float, 2>("x", terms);
  const auto y = t.output<float, 3>("y", {group_count, Lanes, results});
  launch_groups<Lanes>(reduce_lanes<Lanes>, x, stride, y);

  const tensor given = t.given(x);
  const tensor found = t.result(y);
  const auto step_of = [&](index_t at) { return at % results >= run_time_sum ? 1 : stride; };
  const auto leader_of = [&](index_t at) { return at / results / Lanes * Lanes + at / results % step_of(at); };
  const auto expected = [&](index_t at) {
    std::vector<double> combined;
    for (int lane = 0; lane < Lanes; lane += step_of(at)) combined.push_back(given[leader_of(at) + lane]);
    return expected_of(static_cast<lane_result>(at % results), combined);
  };
  CHECK(t.matches(y, tabulate(found.extents, expected), {4 * Lanes * roundoff<float>}));
  const auto of_leader = [&](index_t at) { return found[leader_of(at) * results + at % results]; };
  CHECK(t.matches(y, tabulate(found.extents, of_leader), exactly));
}

}  // namespace

HEDDLE_GPU_TEST("warp::all_reduce and its kin give every lane the same bits of its group's result", "[warp]") {
  check_all_reduce<1>(on, 1);
  check_all_reduce<8>(on, 1);
  check_all_reduce<8>(on, 2);
  for (const int stride : {1, 4, 32}) check_all_reduce<32>(on, stride);
}

HEDDLE_GPU_TEST("warp::all_min gives every lane the least integer", "[warp]") {
  trial t(on);
  const tensor terms = t.integers({32}, -1000, 1000);
  const auto x = t.in_out<int, 1>("x", terms);
  take_least<<<1, 32>>>(x);
  CHECK(t.matches(x, tensor({32}, *std::min_element(terms.values.begin(), terms.values.end())), exactly));
}

TEST_CASE("the reducers give 0 for no terms, and logsumexp -inf", "[warp]") {
  const auto of_nothing = [](auto reducer) {
    return reducer.finish(reducer.combine(reducer.identity(), reducer.identity()), 0);
  };
  CHECK(of_nothing(heddle::sum_reducer<float>{}) == 0);
  CHECK(of_nothing(heddle::mean_reducer<float>{}) == 0);
  CHECK(of_nothing(heddle::max_reducer<double>{}) == 0);
  CHECK(of_nothing(heddle::min_reducer<double>{}) == 0);
  CHECK(of_nothing(heddle::logsumexp_reducer<double>{}) == -infinity);
}

}  // namespace test
