#include <heddle/gather.cuh>

#include "reference/primitives.hpp"
#include "support/audited_allocator.hpp"
#include "support/cases.cuh"

namespace test {
namespace {

/// An element of any size, whose bytes all depend on its value, which is an integer from 0 to 255.
template <std::size_t Size>
struct opaque {
  opaque() = default;
  explicit opaque(double value) {
    for (std::size_t at = 0; at < Size; ++at) bytes[at] = static_cast<std::uint8_t>(static_cast<int>(value) + at);
  }

  explicit operator double() const { return std::memcmp(bytes, opaque(bytes[0]).bytes, Size) == 0 ? bytes[0] : -1; }

  std::uint8_t bytes[Size];
};

template <class T, class Index, std::size_t Rank, class Executor, class... Options>
void check_gather(const Executor& on, trial& t, const tensor& values, const tensor& picks, int axis,
                  Options... options) {
  CAPTURE(axis);
  const auto x = t.input<T, Rank>("x", values);
  const auto index = t.input<Index, 1>("index", picks);
  const tensor expected = reference::gather(t.given(x), t.given(index), axis);
  const auto y = t.output<T, Rank>("y", expected.extents);
  heddle::gather(on, x, index, y, axis, options...);
  CHECK(t.matches(y, expected, exactly));
}

/// Takes `count` random elements along the middle axis of [outer, length, inner].
struct gather_shape {
  index_t outer, length, inner, count;
};

template <class T, class Index, class Executor, class... Options>
void check_gather_shapes(const Executor& on, const std::vector<gather_shape>& shapes, Options... options) {
  for (const auto& [outer, length, inner, count] : shapes) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      const shape extents{outer, length, inner};
      const tensor values = roundoff<T> > 0 ? t.uniform(extents) : t.integers(extents, 0, 255);
      check_gather<T, Index, 3>(on, t, values, t.integers({count}, 0, length - 1), 1, options...);
    }
  }
}

template <std::size_t Rank, class Executor>
void check_gather_of_rank(const Executor& on) {
  constexpr index_t rank = Rank;
  for (int repeat = 0; repeat < 12; ++repeat) {
    trial t(on, storage::mixed);
    const shape extents = t.extents(Rank, 5000);
    const auto axis = static_cast<int>(t.integer(-rank, rank - 1));
    const index_t length = axis_split(extents, axis).length;
    const tensor picks = t.integers({t.extent(2 * length)}, 0, length - 1);
    check_gather<float, std::int64_t, Rank>(on, t, t.uniform(extents), picks, axis);
  }
}

}  // namespace

HEDDLE_TYPED_TEST("gather picks within short and long rows", "[gather]", HEDDLE_ALL_FLOATS) {
  check_gather_shapes<T, std::int64_t>(on, {{1, 1, 1, 1},
                                            {10, 36, 1, 36},
                                            {1001, 36, 1, 36},
                                            {333, 7, 1, 50},
                                            {41, 1000, 1, 1000},
                                            {41, 1000, 1, 3},
                                            {9, 4096, 1, 5001},
                                            {3, 40000, 1, 40000},
                                            {2, 70000, 1, 70000},
                                            {1, 130001, 1, 999}});
}

HEDDLE_TYPED_TEST("gather picks whole rows", "[gather]", HEDDLE_ALL_FLOATS) {
  check_gather_shapes<T, std::int32_t>(
      on, {{1, 500, 16, 700}, {1, 300, 128, 301}, {1, 90, 3, 2000}, {7, 20, 10, 33}, {3, 9, 1031, 5}, {1, 4, 9000, 6}});
}

HEDDLE_TYPED_TEST("gather moves any trivially copyable element", "[gather]", std::uint8_t, opaque<3>, opaque<12>,
                  opaque<16>) {
  check_gather_shapes<T, std::int32_t>(
      on, {{70, 48, 1, 48}, {5, 2001, 1, 1500}, {2, 30, 5, 41}, {4, 30, 16, 41}, {2, 30, 5, 1001}});
}

HEDDLE_TEST("gather takes random shapes of every rank", "[gather]") {
  check_gather_of_rank<1>(on);
  check_gather_of_rank<2>(on);
  check_gather_of_rank<3>(on);
  check_gather_of_rank<4>(on);
  check_gather_of_rank<6>(on);
}

HEDDLE_TEST("gather takes every layout", "[gather]") {
  for (const storage kind : all_storages) {
    for (const int axis : {0, 1}) {
      trial t(on, kind);
      check_gather<float, std::int32_t, 2>(on, t, t.uniform({200, 200}), t.permutation(200), axis);
    }
  }
}

HEDDLE_GPU_TEST("gather lengthens rows of any layout into contiguous ones, without scratch", "[gather]") {
  const auto check = [&](storage kind, const shape& extents, index_t count) {
    trial source(on, kind);
    trial t(on);
    const auto x = source.input<half, 3>("x", source.uniform(extents));
    const auto index = t.input<std::int32_t, 1>("index", t.integers({count}, 0, extents[2] - 1));
    const auto y = t.output<half, 3>("y", {extents[0], extents[1], count});
    audited_allocator allocator(on.stream());
    heddle::gather(on.with_allocator(allocator), x, index, y, 2);
    CHECK(t.matches(y, reference::gather(source.given(x), t.given(index), 2), exactly));
    CHECK(allocator.bytes_handed_out() == 0);
  };
  for (const storage kind : all_storages) {
    check(kind, {701, 8, 12}, 185);
    check(kind, {3, 50, 700}, 5001);
  }
  check(storage::transposed, {67, 2, 3000}, 120000);  // too long for a table in shared memory
}

HEDDLE_TEST("gather takes empty arrays and more rows than a grid axis holds", "[gather]") {
  check_gather_shapes<float, std::int64_t>(on,
                                           {{0, 5, 1, 3}, {4, 5, 0, 3}, {4, 5, 2, 0}, {4, 0, 2, 0}, {70001, 2, 2, 1}});
}

HEDDLE_GPU_TEST("gather shares long rows, and long outputs, among blocks", "[gather]") {
  check_gather_shapes<float, std::int32_t>(on, {{44, 131073, 1, 140001}, {3, 9001, 1, 3300001}, {20, 300, 1, 140001}});
  check_gather_shapes<half, std::int64_t>(on, {{33, 300001, 1, 190000}});
}

HEDDLE_GPU_TEST("gather fills along rows that are too long for shared memory", "[gather]") {
  trial t(on, storage::shifted);
  const auto x = t.input<double, 2>("x", t.uniform({44, 40001}));
  const auto index = t.input<std::int32_t, 2>("index", t.integers({44, 70001}, -50, 40000));
  const auto y = t.output<double, 2>("y", {44, 70001});
  heddle::gather(on, x, index, y, 1, heddle::fill_negative{0.0});
  CHECK(t.matches(y, reference::take_along_axis(t.given(x), t.given(index), 1), exactly));
}

HEDDLE_TEST("gather takes enough long rows to give each its own block", "[gather]") {
  trial t(on);
  check_gather<float, std::int64_t, 2>(on, t, t.uniform({150, 20000}), t.permutation(20000), 1);
  check_gather<half, std::int64_t, 2>(on, t, t.uniform({133, 65537}), t.integers({9001}, 0, 65536), 1);
  check_gather<half, std::int64_t, 2>(on, t, t.uniform({133, 65536}), t.permutation(65536), 1);
}

HEDDLE_TEST("gather takes an explicit tile", "[gather]") {
  // The small tile makes more tiles than there are blocks.
  check_gather_shapes<float, std::int64_t>(on, {{9001, 20, 1, 21}}, heddle::tile<64>{});
  check_gather_shapes<float, std::int64_t>(on, {{300, 36, 1, 40}, {7, 4096, 1, 4000}}, heddle::tile<4096>{});
}

HEDDLE_TEST("gather takes static extents", "[gather]") {
  trial t(on);
  const auto x = t.input<float, 2>("x", t.uniform({500, 36}));
  const auto index = t.input<std::int64_t, 1>("index", t.permutation(36));
  const auto y = t.output<float, 2>("y", {500, 36});
  heddle::gather(on, with_fixed_last<36>(x), with_fixed_last<36>(index), with_fixed_last<36>(y), 1);
  CHECK(t.matches(y, reference::gather(t.given(x), t.given(index), 1), exactly));
}

HEDDLE_TEST("gather permutes the columns of 10x36", "[gather][kernel_bench]") {
  trial t(on);
  check_gather<float, std::int64_t, 2>(on, t, t.uniform({10, 36}), t.permutation(36), 1);
}

}  // namespace test
