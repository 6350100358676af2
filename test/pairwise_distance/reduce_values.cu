#include "pairwise_distance/clouds.cuh"
#include "pairwise_distance/sampled_pairs.cuh"

// pairwise_reduce with `values` and with an epilogue.

namespace test {
namespace {

/// {batch, n, m, k, c}: either side of 4 columns, and of 4 and 16 dimensions; few rows; no candidates.
const std::vector<shape> value_sizes{
    {1, 1, 1, 1, 1},     {2, 70, 700, 3, 1},   {2, 70, 333, 4, 4},  {1, 67, 520, 3, 5},   {1, 33, 400, 2, 131},
    {2, 40, 401, 5, 3},  {1, 70, 350, 15, 40}, {1, 66, 390, 16, 2}, {2, 35, 310, 40, 17}, {1, 4, 9000, 3, 3},
    {1, 4, 5000, 20, 9}, {300, 5, 7, 3, 6},    {2, 3, 0, 2, 5}};

/// Calls `check(t, sets, v, extents of y)` for each size. On the GPU, some are for tensor cores, with pairs that
/// cancel.
template <class Executor, class Check>
void for_each_value_size(const Executor& on, const Check& check) {
  const auto run = [&](const shape& sizes, cloud kind, storage layout_kind) {
    trial t(on, layout_kind);
    const point_sets<float> sets(t, sizes, kind);
    const auto v = t.input<float, 3>("v", t.uniform({sizes[0], sizes[2], sizes[4]}));
    check(t, sets, v, shape{sizes[0], sizes[1], sizes[4]});
  };
  for (const shape& sizes : value_sizes) {
    for (const storage layout_kind : {storage::packed, storage::mixed}) run(sizes, cloud::uniform, layout_kind);
  }
  if constexpr (is_gpu<Executor>) {
    for (const shape& sizes : {shape{1, 1203, 1709, 128, 3}, {2, 1120, 1201, 131, 70}, {1, 1501, 1536, 16, 16}}) {
      for (const cloud kind : {cloud::tight_clusters, cloud::two_clusters}) run(sizes, kind, storage_for(kind));
    }
  }
}

/// The pairs that `where{in_pattern}` and `exclude_self` leave.
pair_test others_in(const in_pattern& pattern) {
  return [pattern](index_t b, index_t i, index_t j) { return i != j && pattern(b, i, j); };
}

}  // namespace

HEDDLE_TEST("pairwise_reduce multiplies its terms by values", "[pairwise_reduce]") {
  for_each_value_size(on, [&](trial& t, const point_sets<float>& sets, input_view<float, 3> v, const shape& extents) {
    const auto y = t.output<float, 3>("y", extents);
    heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v});
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
    CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::sum, promised_error<float>));
  });
}

HEDDLE_GPU_TEST("pairwise_reduce multiplies by many columns a band of rows at a time", "[pairwise_reduce]") {
  trial t(on);
  const point_sets<float> sets(t, {1, 9001, 9001, 40}, cloud::tight_clusters);
  const auto v = t.input<float, 3>("v", t.uniform({1, 9001, 70}));
  const auto y = t.output<float, 3>("y", {1, 9001, 70});
  heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v});
  const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
  CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::sum, promised_error<float>));
}

HEDDLE_TEST("a mean of values is over the pairs that count", "[pairwise_reduce]") {
  for_each_value_size(on, [&](trial& t, const point_sets<float>& sets, input_view<float, 3> v, const shape& extents) {
    const in_pattern pattern{sets.p.extent(1), sets.q.extent(1)};
    const auto y = t.output<float, 3>("y", extents);
    heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v}, heddle::reduce{heddle::mean{}},
                            heddle::where{pattern}, heddle::exclude_self);
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, others_in(pattern));
    CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::mean, promised_error<float>));
  });
}

HEDDLE_TEST("softmax_mean weighs values, and gives 0 for a row with no weight", "[pairwise_reduce]") {
  for_each_value_size(on, [&](trial& t, const point_sets<float>& sets, input_view<float, 3> v, const shape& extents) {
    const in_pattern pattern{sets.p.extent(1), sets.q.extent(1)};
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, others_in(pattern));
    // The exponentials of the last two are out of float's range.
    for (const float offset : {0.F, -120.F, 120.F}) {
      const falling_term term{offset, true};
      const auto y = t.output<float, 3>("y", extents);
      heddle::pairwise_reduce(on, sets.p, sets.q, term, y, heddle::values{v}, heddle::reduce{heddle::softmax_mean{}},
                              heddle::where{pattern}, heddle::exclude_self);
      CHECK(pairs.products_match(y, term, t.given(v), folding::softmax_mean, promised_error<float>));
    }
  });
}

HEDDLE_TEST("an epilogue gets each finished value once", "[pairwise_reduce]") {
  for_each_value_size(on, [&](trial& t, const point_sets<float>& sets, input_view<float, 3> v, const shape& extents) {
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
    const counted_shift<3> of_column{t.in_out<int, 3>("calls", tensor(extents))};
    const auto y = t.output<float, 3>("y", extents);
    heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v},
                            heddle::reduce{heddle::softmax_mean{}}, heddle::epilogue{of_column});
    CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::softmax_mean, promised_error<float>,
                               counted_shift<3>::expected));
    CHECK(t.matches(of_column.calls, tensor(extents, 1), exactly));

    const shape rows{extents[0], extents[1]};
    const counted_shift<2> of_row{t.in_out<int, 2>("calls without values", tensor(rows))};
    const auto means = t.output<float, 2>("y without values", rows);
    heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, means, heddle::reduce{heddle::mean{}},
                            heddle::epilogue{of_row});
    CHECK(pairs.sums_match(means, falling_term{}, folding::mean, promised_error<float>, counted_shift<2>::expected));
    CHECK(t.matches(of_row.calls, tensor(rows, 1), exactly));
  });
}

HEDDLE_TYPED_TEST("values may have the points' accumulator type", "[pairwise_reduce]", half, double) {
  for (const shape& sizes : {shape{2, 70, 333, 3, 2}, {1, is_gpu<Executor> ? 403 : 9, 709, 128, 21}}) {
    trial t(on, storage::mixed);
    const point_sets<T> sets(t, sizes, cloud::loose_clusters);
    const auto v = t.input<wide<T>, 3>("v", t.uniform({sizes[0], sizes[2], sizes[4]}));
    const auto y = t.output<wide<T>, 3>("y", {sizes[0], sizes[1], sizes[4]});
    heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v});
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
    CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::sum, promised_error<T>));
  }
}

HEDDLE_TEST("a NaN among the values stays in its own column", "[pairwise_reduce]") {
  for (const index_t columns : {3, 21}) {
    trial t(on);
    const point_sets<float> sets(t, {1, 70, 333, 20}, cloud::uniform);
    tensor rows = t.uniform({1, 333, columns});
    rows[332 * columns + 1] = not_a_number;
    const auto v = t.input<float, 3>("v", rows);
    const auto y = t.output<float, 3>("y", {1, 70, columns});
    heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v});
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
    CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::sum, promised_error<float>));
  }
}

HEDDLE_TEST("pairwise_reduce refuses values of the wrong shape", "[pairwise_reduce][errors]") {
  trial t(on);
  const point_sets<float> sets(t, {2, 4, 6, 3}, cloud::uniform);
  const auto call = [&](const shape& of_v, const shape& of_y) {
    const auto v = t.input<float, 3>("v", t.uniform(of_v));
    const auto y = t.output<float, 3>("y", of_y);
    return [=] { heddle::pairwise_reduce(on, sets.p, sets.q, falling_term{}, y, heddle::values{v}); };
  };
  CHECK(t.refuses(call({2, 7, 5}, {2, 4, 5}), {"heddle::pairwise_reduce: ", "[2, 7, 5]"}));
  CHECK(t.refuses(call({1, 6, 5}, {2, 4, 5}), {"heddle::pairwise_reduce: ", "[1, 6, 5]"}));
  CHECK(t.refuses(call({2, 6, 5}, {2, 4, 8}), {"heddle::pairwise_reduce: ", "[2, 4, 8]"}));
}

}  // namespace test
