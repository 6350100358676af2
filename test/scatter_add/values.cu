#include <heddle/scatter_add.cuh>

#include "reference/primitives.hpp"
#include "support/audited_allocator.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

/// [outer, length, inner] of x, and y's length: rows; columns; batches; a hub; nothing; two small ones; large tables; a
/// batch in tiles; one line; too many targets for a table, with each sort; many short lines; lines that share a sort.
const std::vector<shape> scatter_shapes{
    {1, 300, 16, 40},     {37, 257, 1, 9},      {3, 260, 7, 30},   {66, 64, 65, 64},   {1, 40000, 4, 3},
    {2, 0, 3, 5},         {37, 256, 1, 9},      {3, 20, 7, 30},    {2, 700, 8, 5000},  {20, 9000, 1, 30000},
    {1, 17000, 3, 30000}, {3, 17000, 5, 900},   {9, 17000, 1, 40}, {1, 5000, 1, 256},  {1, 3000, 2, 70000},
    {1, 90000, 1, 70000}, {1, 90000, 2, 70000}, {3000, 9, 3, 11},  {31, 17000, 1, 40}, {1, 17000, 32, 90}};

scenario scatter_scenario(index_t length, index_t targets, scratch need) {
  return {need,
          [=](trial& t) {
            const auto x = t.input<float, 2>("x", t.uniform({length, 8}));
            const auto index = t.input<int, 1>("index", t.integers({length}, 0, 9));
            const auto y = t.in_out<float, 2>("y", t.uniform({targets, 8}));
            return [=](const auto& on, const relocation& at) { heddle::scatter_add(on, at(x), at(index), at(y), 0); };
          },
          false, /*updates_in_place=*/true};
}

const scenarios scatter_scenarios{scatter_scenario(30, 10, scratch::none),
                                  scatter_scenario(3000, 10, scratch::dispensable),
                                  scatter_scenario(20000, 70000, scratch::some)};

template <class T, std::size_t IndexRank, class Executor>
void check_scatter(const Executor& on) {
  for (const shape& sizes : scatter_shapes) {
    for (const storage kind : {storage::packed, storage::mixed}) {
      trial t(on, kind);
      const shape extents{sizes[0], sizes[1], sizes[2]};
      const auto x = t.input<T, 3>("x", t.uniform(extents));
      const auto index =
          t.input<int, IndexRank>("index", t.integers(IndexRank == 1 ? shape{sizes[1]} : extents, 0, sizes[3] - 1));
      const auto y = t.in_out<T, 3>("y", t.uniform({sizes[0], sizes[3], sizes[2]}));
      heddle::scatter_add(on, x, index, y, 1);
      CHECK(t.matches(y, reference::scatter_add(t.given(x), t.given(index), t.given(y), 1, roundoff<wide<T>>)));
    }
  }
}

}  // namespace

HEDDLE_TEST_PROMISES("scatter_add", scatter_scenarios)

HEDDLE_TYPED_TEST("scatter_add adds slices along any axis", "[scatter_add]", float, half) { check_scatter<T, 1>(on); }

HEDDLE_TEST("scatter_add adds a matrix's rows or columns in any layout", "[scatter_add]") {
  for (const shape& extents : {shape{300, 70}, {70, 300}, {1, 300}, {300, 1}}) {
    for (const int axis : {0, 1}) {
      trial t(on, storage::mixed);
      shape target = extents;
      target[axis] = 9;
      const auto x = t.input<float, 2>("x", t.uniform(extents));
      const auto index = t.input<int, 1>("index", t.integers({extents[axis]}, 0, 8));
      const auto y = t.in_out<float, 2>("y", t.uniform(target));
      heddle::scatter_add(on, x, index, y, axis);
      CHECK(t.matches(y, reference::scatter_add(t.given(x), t.given(index), t.given(y), axis, roundoff<float>)));
    }
  }
}

HEDDLE_TEST("scatter_add takes an index for each element", "[scatter_add]") { check_scatter<float, 3>(on); }

HEDDLE_TEST("scatter_add takes double, and more axes than three", "[scatter_add]") {
  for (const int axis : {0, 1, 2, 3}) {
    trial t(on, storage::mixed);
    shape extents{3, 2, 5, 4};
    extents[axis] = 300;
    const auto x = t.input<double, 4>("x", t.uniform(extents));
    const auto index = t.input<int, 1>("index", t.integers({300}, 0, 19));
    extents[axis] = 20;
    const auto y = t.in_out<double, 4>("y", t.uniform(extents));
    heddle::scatter_add(on, x, index, y, axis);
    CHECK(t.matches(y, reference::scatter_add(t.given(x), t.given(index), t.given(y), axis, roundoff<double>)));
  }
}

HEDDLE_TEST("scatter_add counts the indices that it does not leave out", "[scatter_add]") {
  for (const auto& [length, targets] :
       {std::pair<index_t, index_t>{5, 3}, {400, 256}, {400, 5000}, {20000, 256}, {20000, 50000}}) {
    trial t(on, storage::mixed);
    // Long runs of equal keys among short ones.
    const auto draw = [&, targets = targets](index_t) {
      return t.one_in(2) ? t.integer(-1, 1) : t.integer(0, targets - 1);
    };
    const auto x = t.input<float, 2>("x", t.integers({2, length}, -9, 9));
    const auto check = [&, targets = targets](const auto& index, const auto& counts) {
      const auto y = t.in_out<float, 2>("y", tensor({2, targets}));
      heddle::scatter_add(on, x, index, y, 1, heddle::fill_negative{0}, heddle::counts{counts});
      const tensor places = t.given(index);
      const tensor terms = t.given(x);
      tensor sums({2, targets});
      tensor tally = t.given(counts);
      for (index_t i = 0; i < terms.size(); ++i) {
        const auto target = static_cast<index_t>(places[i % places.size()]);
        if (target < 0) continue;
        sums[i / terms.extents[1] * targets + target] += terms[i];
        if (i < places.size()) ++tally[i / terms.extents[1] * targets + target];
      }
      CHECK(t.matches(y, sums, exactly));
      CHECK(t.matches(counts, tally, exactly));
    };
    check(t.input<int, 1>("index", tabulate({length}, draw)), t.in_out<int, 1>("counts", tensor({targets}, 2)));
    check(t.input<int, 2>("index", tabulate({2, length}, draw)), t.in_out<float, 2>("counts", tensor({2, targets}, 2)));
  }
}

HEDDLE_GPU_TEST("scatter_add sorts indices in any order", "[scatter_add]") {
  constexpr index_t targets = 70000;
  for (const int count : {4000, 13000, 100001, 150000}) {
    trial t(on);
    // Where only the samples are small, one block of the sample sort is left with nearly all the keys.
    tensor misleading = t.integers({count}, 1, targets - 1);
    for (int sample = 0; sample < heddle::detail::sample_count(count); ++sample) {
      misleading[heddle::detail::sample_position(sample, count)] = 0;
    }
    const auto x = t.input<float, 1>("x", t.integers({count}, -9, 9));
    for (const tensor& places : {misleading, tensor({count}, 5), tabulate({count}, [](index_t j) { return j % 64; }),
                                 tabulate({count}, [&](index_t j) { return (count - j) / 3; })}) {
      const auto index = t.input<int, 1>("index", places);
      const auto y = t.in_out<float, 1>("y", tensor({targets}));
      heddle::scatter_add(on, x, index, y, 0);
      CHECK(t.matches(y, reference::scatter_add(t.given(x), places, t.given(y), 0, 0), exactly));
    }
  }
}

HEDDLE_GPU_TEST("scatter_add takes scratch by the index, not by the target", "[scatter_add]") {
  trial t(on);
  const auto x = t.input<float, 2>("x", t.uniform({1000, 2}));
  const auto index = t.input<int, 1>("index", t.integers({1000}, 0, 299999));
  const auto y = t.in_out<float, 2>("y", tensor({300000, 2}));
  audited_allocator allocator(on.stream());
  heddle::scatter_add(on.with_allocator(allocator), x, index, y, 0);
  CHECK(allocator.bytes_handed_out() <= 28 * 1000);
}

HEDDLE_TEST("scatter_add treats negative and bad indices as gather does", "[scatter_add][bad_data]") {
  trial t(on);
  const auto x = t.input<float, 1>("x", list({1, 2, 4}));
  const auto index = t.input<int, 1>("index", list({1, -1, 1}));
  const auto y = t.in_out<float, 1>("y", list({10, 20, 30}));
  const auto short_index = heddle::view(index.data_handle(), 2);
  CHECK(t.refuses([&] { heddle::scatter_add(on, x, short_index, y, 0); }, {"scatter_add: index", "[2]", "[3]"}));
  CHECK(reports_bad_data(on, [&] { heddle::scatter_add(on, x, index, y, 0); }, {"scatter_add: index[1]"}));
  CHECK(t.matches(y, list({10, 25, 30}), exactly));
  heddle::scatter_add(on, x, index, y, 0, heddle::fill_negative{0});
  CHECK(t.matches(y, list({10, 30, 30}), exactly));
  heddle::scatter_add(on, x, index, y, 0, heddle::wrap_negative);
  CHECK(t.matches(y, list({10, 35, 32}), exactly));
  const auto nowhere = heddle::view(y.data_handle(), 0);
  CHECK(reports_bad_data(on, [&] { heddle::scatter_add(on, x, index, nowhere, 0); }, {"scatter_add: index["}));
}

HEDDLE_TEST("scatter_add keeps its accuracy when one target takes every term", "[scatter_add]") {
  for (const index_t targets : {3, 100000}) {
    trial t(on);
    const auto x = t.input<float, 1>("x", tensor({1000000}, 0.1));
    const auto index = t.input<int, 1>("index", tensor({1000000}, 1));
    const auto y = t.in_out<float, 1>("y", tensor({targets}));
    heddle::scatter_add(on, x, index, y, 0);
    CHECK(t.matches(y, tabulate({targets}, [](index_t at) { return at == 1 ? 1e5 : 0; }), {0, 1e-6}));
  }
}

HEDDLE_TEST("scatter_add leaves out a bad index among many", "[scatter_add][bad_data]") {
  trial t(on);
  const auto x = t.input<float, 1>("x", tabulate({1000}, [](index_t) { return 1; }));
  const auto index = t.input<int, 1>("index", tabulate({1000}, [](index_t j) { return j == 7 ? -1 : j % 2; }));
  const auto y = t.in_out<float, 1>("y", list({0, 0}));
  CHECK(reports_bad_data(on, [&] { heddle::scatter_add(on, x, index, y, 0); }, {"scatter_add: index[7]"}));
  CHECK(t.matches(y, list({500, 499}), exactly));
  heddle::scatter_add(on, x, index, y, 0, heddle::wrap_negative);
  CHECK(t.matches(y, list({1000, 999}), exactly));
}

}  // namespace test
