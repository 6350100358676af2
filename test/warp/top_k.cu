#include <heddle/block/storage.cuh>
#include <heddle/warp/top_k.cuh>

#include "reference/distances.hpp"
#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

using least_list = heddle::warp::top_k<float>;

/// A group of lanes takes a row, from its end: single values at first, and then four at a time. With `negates`, it
/// then replaces what it has by the negatives.
__global__ void keep_least(kernel_view<const float, 2> x, int lanes, bool negates, kernel_view<float, 2> values,
                           kernel_view<int, 2> indices) {
  const int thread = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int row = thread / lanes;
  const int lane = thread % lanes;
  const auto value_at = [&](int j) { return j >= 0 ? x(row, j) : NAN; };
  least_list list(static_cast<int>(values.extent(1)), {lanes}, &heddle::block::dynamic_storage<least_list::item>());
  int last = static_cast<int>(x.extent(1)) - 1;
  for (int turn = 0; turn < 3; ++turn, last -= lanes) list.offer({value_at(last - lane), last - lane});
  for (; last >= 0; last -= 4 * lanes) {
    const int first = last - 4 * lane - 3;
    float four[] = {value_at(first), value_at(first + 1), value_at(first + 2), value_at(first + 3)};
    list.offer(four, [&](int n, float value) { return least_list::item{value, first + n}; });
  }
  list.finish();
  if (negates) {
    list.replace(
        [](least_list::item each) { return each.is_empty() ? each : least_list::item{-each.value, each.index}; });
    list.finish();
  }
  list.for_each([&](int place, least_list::item each) {
    values(row, place) = each.value;
    indices(row, place) = each.is_empty() ? -1 : each.index;
  });
}

/// The negatives of those that were kept, among NaN.
tensor negate_kept(const tensor& candidates, const reference::neighbors& kept) {
  tensor result(candidates.extents, not_a_number);
  for (index_t at = 0; at < kept.indices.size(); ++at) {
    const index_t first = at / kept.indices.extents[1] * candidates.extents[1];
    if (kept.indices[at] >= 0) result[first + static_cast<index_t>(kept.indices[at])] = -kept.distances[at];
  }
  return result;
}

}  // namespace

HEDDLE_GPU_TEST("warp::top_k keeps the least, and of equals the lowest index, in any order of offers", "[warp]") {
  constexpr index_t rows = 32;
  const std::pair<int, int> lists[] = {{1, 1}, {1, 4}, {5, 8}, {16, 16}, {32, 32}, {33, 32}, {100, 32}, {1024, 32}};
  for (const auto& [count, lanes] : lists) {
    for (const index_t length : {1, 33, 3000}) {
      for (const bool negates : {false, true}) {
        trial t(on);
        tensor candidates = t.integers({rows, length}, -40, 40);
        candidates[0] = not_a_number;
        candidates[length] = infinity;
        const auto x = t.input<float, 2>("x", candidates);
        const auto values = t.output<float, 2>("values", {rows, count});
        const auto indices = t.output<int, 2>("indices", {rows, count});
        keep_least<<<lanes, 32, least_list::buffer_size(count) * sizeof(least_list::item)>>>(x, lanes, negates, values,
                                                                                             indices);
        reference::neighbors expected = reference::nearest(candidates, count);
        if (negates) expected = reference::nearest(negate_kept(candidates, expected), count);
        CHECK(t.matches(values, expected.distances, exactly));
        CHECK(t.matches(indices, expected.indices, exactly));
      }
    }
  }
}

}  // namespace test
