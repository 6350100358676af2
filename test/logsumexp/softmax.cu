#include <heddle/logsumexp.cuh>

#include "logsumexp/shapes.hpp"
#include "reference/primitives.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

/// A temperature of 2, and a mask that depends on both indices.
struct cooled_and_masked {
  __host__ __device__ float operator()(index_t row, index_t position, float value) const {
    return (row + 2 * position) % 3 == 0 ? -INFINITY : value / 2;
  }
};

scenario softmax_scenario(scratch need, const shape& extents, int axis) {
  return {need, [=](trial& t) {
            const auto x = t.input<float, 2>("x", t.uniform(extents));
            const auto y = t.output<float, 2>("y", extents);
            return [=](const auto& on, const relocation& at) { heddle::softmax(on, at(x), at(y), axis); };
          }};
}

const scenarios softmax_scenarios{softmax_scenario(scratch::none, {10, 36}, 1),
                                  softmax_scenario(scratch::none, {64, 14000}, 1),
                                  softmax_scenario(scratch::some, {40000, 8}, 0)};

}  // namespace

HEDDLE_TEST_PROMISES("softmax", softmax_scenarios)

HEDDLE_TYPED_TEST("softmax normalises rows and columns", "[softmax]", float, double, bfloat16) {
  for (const shape& extents : softmax_shapes) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      const auto x = t.input<T, 3>("x", t.uniform(extents, -4, 4));
      const auto y = t.output<T, 3>("y", extents);
      heddle::softmax(on, x, y, 1);
      CHECK(t.matches(y, reference::softmax(t.given(x), 1, roundoff<wide<T>>)));
    }
  }
}

HEDDLE_GPU_TEST("softmax takes large matrices along either axis, transposed or not", "[softmax]") {
  // Lines in one block, in ever narrower strips, in a cluster, and in scratch.
  for (const auto& [length, lines] :
       {std::pair<index_t, index_t>{64, 28001}, {257, 7000}, {513, 3501}, {2049, 901}, {20001, 145}}) {
    for (const storage kind : {storage::packed, storage::transposed}) {
      for (const int axis : {0, 1}) {
        trial source(on, kind);
        trial t(on);
        const shape extents = axis == 0 ? shape{length, lines} : shape{lines, length};
        const auto x = source.input<bfloat16, 2>("x", source.uniform(extents, -4, 4));
        const auto y = t.output<bfloat16, 2>("y", extents);
        heddle::softmax(on, x, y, axis);
        CHECK(t.matches(y, reference::softmax(source.given(x), axis, roundoff<float>)));
      }
    }
  }
}

HEDDLE_TEST("log_softmax works in place, far from 0 and past underflow", "[softmax]") {
  for (const shape& extents : softmax_shapes) {
    trial t(on);
    const auto x = t.in_out<float, 3>("x", t.uniform(extents, 10000, 10300));
    heddle::log_softmax(on, x, x, -2);
    CHECK(t.matches(x, reference::log_softmax(t.given(x), 1, roundoff<float>)));
  }
}

HEDDLE_TEST("softmax of half may give float", "[softmax]") {
  for (const shape& extents : softmax_shapes) {
    trial t(on);
    const auto x = t.input<half, 3>("x", t.uniform(extents, -4, 4));
    const auto y = t.output<float, 3>("y", extents);
    heddle::softmax(on, x, y, 1);
    CHECK(t.matches(y, reference::softmax(t.given(x), 1, roundoff<float>)));
  }
}

HEDDLE_TYPED_TEST("softmax takes random shapes and layouts", "[softmax]", float, bfloat16) {
  for (int repeat = 0; repeat < 150; ++repeat) {
    trial t(on, storage::mixed);
    const shape extents = t.extents(5, repeat % 10 == 0 ? 600000 : 20000);
    const auto axis = static_cast<int>(t.integer(0, 4));
    CAPTURE(axis);
    const auto x = t.input<T, 5>("x", t.uniform(extents, -4, 4));
    const auto y = t.output<T, 5>("y", extents);
    heddle::softmax(on, x, y, axis);
    CHECK(t.matches(y, reference::softmax(t.given(x), axis, roundoff<float>)));
  }
}

// Such an input has the alignment and the pitches of its output, though it is staged element by element.
HEDDLE_TEST("softmax takes one coordinate of interleaved data", "[softmax]") {
  trial t(on);
  const auto all = t.input<float, 3>("x", t.uniform({200, 4001, 5}, -4, 4));
  const auto y = t.output<float, 2>("y", {200, 4001});
  heddle::softmax(on, heddle::strided_view(all.data_handle(), {200, 4001}, {20005, 5}), y, 1);
  const tensor given = t.given(all);
  CHECK(t.matches(
      y, reference::softmax(tabulate({200, 4001}, [&](index_t at) { return given[5 * at]; }), 1, roundoff<float>)));
}

// Only an input this large has its threads' positions shuffled, and more short rows in a block than threads.
HEDDLE_GPU_TEST("softmax takes many short rows", "[softmax]") {
  for (const index_t length : {6, 8, 24, 64, 100, 129}) {
    trial t(on);
    const auto x = t.in_out<float, 2>("x", t.uniform({1100000 / length, length}, -4, 4));
    heddle::softmax(on, x, x, 1);
    CHECK(t.matches(x, reference::softmax(t.given(x), 1, roundoff<float>)));
  }
}

HEDDLE_TEST("softmax gives equal scores equal shares", "[softmax]") {
  for (const index_t length : {100, 3000, 90000}) {
    trial t(on);
    tensor scores = t.uniform({length}, -4, 4);
    for (index_t at = 0; at < length; at += 3) scores[at] = 4;
    const auto y = t.output<float, 1>("y", {length});
    heddle::softmax(on, t.input<float, 1>("x", scores), y, 0);
    const tensor found = t.result(y);
    CHECK(std::count(found.values.begin(), found.values.end(), found[0]) == (length + 2) / 3);
  }
}

HEDDLE_TEST("softmax gives zeros for a masked row, and NaN for NaN and infinity", "[softmax]") {
  const tensor rows({4, 2}, {-infinity, -infinity, 0, not_a_number, infinity, 1, -infinity, 3});
  for (const storage kind : {storage::packed, storage::padded}) {
    trial t(on, kind);
    const auto x = t.input<float, 2>("x", rows);
    const auto y = t.output<float, 2>("y", {4, 2});
    constexpr double nan = not_a_number;
    heddle::softmax(on, x, y, 1);
    CHECK(t.matches(y, tensor({4, 2}, {0, 0, nan, nan, nan, nan, 0, 1}), exactly));
    heddle::log_softmax(on, x, y, 1);
    CHECK(t.matches(y, tensor({4, 2}, {-infinity, -infinity, nan, nan, nan, nan, -infinity, 0}), exactly));
  }
}

HEDDLE_TEST("a prologue sees each value with its row and position", "[softmax][logsumexp]") {
  for (const shape& extents : softmax_shapes) {
    for (const storage kind : {storage::shifted, storage::padded}) {
      trial t(on, kind);
      const auto x = t.input<float, 3>("x", t.uniform(extents, -4, 4));
      const auto y = t.output<float, 3>("y", extents);
      const auto totals = t.output<float, 2>("totals", {extents[0], extents[2]});
      const tensor given = t.given(x);
      const tensor seen = tabulate(extents, [&](index_t at) {
        const shape place = coordinates(extents, at);
        return cooled_and_masked{}(place[0] * extents[2] + place[2], place[1], static_cast<float>(given[at]));
      });
      heddle::logsumexp(on, x, totals, 1, heddle::prologue{cooled_and_masked{}});
      CHECK(t.matches(totals, reference::logsumexp(seen, 1, roundoff<float>)));
      heddle::softmax(on, x, y, 1, heddle::prologue{cooled_and_masked{}});
      CHECK(t.matches(y, reference::softmax(seen, 1, roundoff<float>)));
    }
  }
}

HEDDLE_TEST("softmax refuses wrong arguments", "[softmax][errors]") {
  trial t(on);
  const auto x = t.in_out<float, 2>("x", t.uniform({3, 3}));
  const auto y = t.output<float, 2>("y", {3, 4});
  const auto transposed = heddle::strided_view(x.data_handle(), {3, 3}, {1, 3});
  CHECK(t.refuses([&] { heddle::softmax(on, x, y, 1); }, {"heddle::softmax: y", "[3, 4]", "[3, 3]"}));
  CHECK(t.refuses([&] { heddle::log_softmax(on, x, transposed, 1); }, {"heddle::log_softmax: y", "overlaps x"}));
}

}  // namespace test
