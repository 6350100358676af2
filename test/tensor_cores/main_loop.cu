#include <heddle/block/main_loop.cuh>
#include <heddle/functors/reducer.cuh>

#include "block/product.hpp"
#include "support/cases.cuh"
#include "support/precision.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

namespace block = heddle::block;

/// With split-K, c has a matrix for each split, and with a batch for each entry, one below the other.
template <class Loop, class Out>
__global__ void __launch_bounds__(Loop::threads, 1)
    product_kernel(const __grid_constant__ typename Loop::plan plan, kernel_view<Out, 2> c) {
  Loop::run(plan, [&](typename Loop::tile& tile) {
    const index_t rows = plan.a.rows();
    const auto own = heddle::strided_view(c.data_handle() + (tile.split() + tile.entry()) * rows * c.stride(0),
                                          {rows, c.extent(1)}, {c.stride(0), c.stride(1)});
    tile.store(tile.multiply(), own);
  });
}

/// Divides each row of A by the sum of its squares, and gives the largest entry of each tile's rows.
template <class Loop>
__global__ void __launch_bounds__(Loop::threads, 1)
    hooked_kernel(const __grid_constant__ typename Loop::plan plan, kernel_view<float, 2> largest) {
  using piece = block::accumulator<float, Loop::product::depth>;
  block::row_values<float> squares;
  Loop::run(plan, [&](typename Loop::tile& tile) {
    piece seen;
    const bool has_new_rows = tile.scan([&](const typename Loop::a_tile& a, int /*step*/) {
      seen.zip([](float& sum, float x) { sum += x * x; }, piece::load(a, 0, plan.a.is_transposed()));
    });
    if (has_new_rows) squares = seen.reduce_rows(heddle::sum_reducer<float>{});
    const auto divide = [&](typename Loop::a_tile& a, int /*step*/) {
      piece values = piece::load(a, 0, plan.a.is_transposed());
      values.zip([](float& x, float sum) { x /= fmaxf(sum, 1); }, squares);
      values.for_each([&](int row, int k, float x) { a(row, k, plan.a.is_transposed()) = x; });
      return true;
    };
    const int used = static_cast<int>(min(plan.b.rows() - tile.first_column(), index_t{Loop::sums::columns}));
    tile.multiply(divide, [] {}).reduce_rows(heddle::max_reducer<float>{}, used).for_each([&](int row, float value) {
      if (tile.first_row() + row < largest.extent(0))
        largest(tile.first_row() + row, tile.first_column() / Loop::sums::columns) = value;
    });
  });
}

/// An operand of [rows, depth], which lies in memory as its transpose if that is asked for.
template <class T>
struct operand {
  operand(trial& t, const char* name, index_t rows, index_t depth, bool is_transposed)
      : view(t.input<T, 2>(name, is_transposed ? t.uniform({depth, rows}) : t.uniform({rows, depth}))),
        values(t.given(view)) {
    if (!is_transposed) return;
    values = tabulate({rows, depth}, [&, lying = values](index_t at) { return lying[at % depth * rows + at / depth]; });
    view = heddle::strided_view(view.data_handle(), {rows, depth}, {view.stride(1), view.stride(0)});
  }

  input_view<T, 2> view;
  tensor values;
};

/// Each shape is {m, n, k}.
template <class Loop, class T, class Out = wide<T>>
void check_products(const heddle::gpu& on, const std::vector<shape>& shapes,
                    double roundoff = test::roundoff<wide<T>>) {
  for (const shape& sizes : shapes) {
    for (const storage kind : {storage::packed, storage::shifted, storage::padded, storage::sliced}) {
      for (int transposes = 0; transposes < 4; ++transposes) {
        CAPTURE(transposes);
        trial t(on, kind);
        const operand<T> a(t, "a", sizes[0], sizes[2], transposes % 2 == 1);
        const operand<T> b(t, "b", sizes[1], sizes[2], transposes / 2 == 1);
        const auto c = t.output<Out, 2>("c", {sizes[0], sizes[1]});
        Loop::launch(on, product_kernel<Loop, Out>, {on, a.view, b.view}, c);
        CHECK(t.matches(c, expected_product(a.values, b.values, roundoff)));
      }
    }
  }
}

const std::vector<shape> awkward_products{{1, 1, 1},      {3, 5, 0},       {64, 64, 64}, {70, 130, 36},
                                          {136, 264, 72}, {131, 257, 101}, {8, 16, 1100}};

}  // namespace

TEMPLATE_TEST_CASE("a main_loop multiplies any layout on the gpu", "[main_loop][gpu]", HEDDLE_ALL_FLOATS) {
  run_on_gpu([](const heddle::gpu& on) {
    check_products<block::main_loop<TestType>, TestType, TestType>(on, awkward_products);
  });
}

HEDDLE_GPU_TEST("a main_loop takes small tiles and rounded floats", "[main_loop]") {
  const std::vector<shape> shapes{{136, 264, 72}, {67, 65, 33}};
  check_products<block::main_loop<half, 64, 64>, half>(on, shapes);
  check_products<block::main_loop<float, 128, 256, heddle::precision::tf32_t>, float>(on, shapes, 0x1p-16);
  check_products<block::main_loop<float, 64, 128, half>, float>(on, shapes, roundoff<half> / 4);
}

HEDDLE_GPU_TEST("a main_loop takes more tiles than blocks", "[main_loop]") {
  using loop = block::main_loop<bfloat16>;
  for (const shape& sizes : {shape{35000, 24, 72}, {2700, 3600, 16}, {34000, 8, 330}}) {
    trial t(on);
    const operand<bfloat16> a(t, "a", sizes[0], sizes[2], false);
    const operand<bfloat16> b(t, "b", sizes[1], sizes[2], false);
    const auto c = t.output<bfloat16, 2>("c", {sizes[0], sizes[1]});
    loop::launch(on, product_kernel<loop, bfloat16>, {on, a.view, b.view}, c);
    CHECK(t.matches(c, expected_product(a.values, b.values, roundoff<float>)));
  }
}

HEDDLE_GPU_TEST("a main_loop multiplies a batch", "[main_loop]") {
  using loop = block::main_loop<bfloat16>;
  constexpr index_t batch = 70;
  // Each entry ends inside a step and a tile, where the next one must not show.
  for (const index_t n : {136, 35}) {
    for (const bool is_transposed : {false, true}) {
      trial t(on);
      const auto all = t.input<bfloat16, 2>("all", t.uniform({batch * n, n}));
      const auto c = t.output<bfloat16, 2>("c", {batch * n, n});
      const index_t one = 1;
      const auto first =
          heddle::strided_view(all.data_handle(), {n, n}, {is_transposed ? one : n, is_transposed ? n : one});
      const auto source = block::tile_source<bfloat16>(first).batched(batch, n * n);
      loop::launch(on, product_kernel<loop, bfloat16>, {on, source, source}, c);
      const tensor given = t.given(all);
      tensor expected({batch * n, n});
      for (index_t start = 0; start < given.size(); start += n * n) {
        const tensor own =
            tabulate({n, n}, [&](index_t at) { return given[start + (is_transposed ? at % n * n + at / n : at)]; });
        const tensor product = expected_product(own, own, roundoff<float>);
        std::copy(product.values.begin(), product.values.end(), expected.values.begin() + start);
        std::copy(product.errors.begin(), product.errors.end(), expected.errors.begin() + start);
      }
      CHECK(t.matches(c, expected));
    }
  }
}

HEDDLE_GPU_TEST("a main_loop splits a long depth, and adds two products", "[main_loop]") {
  using loop = block::main_loop<float>;
  constexpr index_t m = 9;
  constexpr index_t n = 20;
  trial t(on);
  const operand<float> a[] = {{t, "a", m, 3001, false}, {t, "second a", m, 3001, false}};
  const operand<float> b[] = {{t, "b", n, 3001, true}, {t, "second b", n, 3001, true}};
  const loop::plan plan(on, {a[0].view, a[1].view, block::interleave::depth},
                        {b[0].view, b[1].view, block::interleave::depth}, {/*scans=*/false, /*may_split=*/true});
  REQUIRE(plan.schedule.splits > 1);
  const auto parts = t.output<float, 2>("parts", {plan.schedule.splits * m, n});
  loop::launch(on, product_kernel<loop, float>, plan, parts);
  const tensor found = t.result(parts);
  tensor total({m, n});
  for (index_t at = 0; at < found.size(); ++at) total[at % (m * n)] += found[at];
  tensor expected = expected_product(a[0].values, b[0].values, roundoff<float>);
  const tensor second = expected_product(a[1].values, b[1].values, roundoff<float>);
  for (index_t at = 0; at < m * n; ++at) expected[at] += second[at];
  CHECK(compare(total, expected, {0, 0, 6}));
}

HEDDLE_GPU_TEST("a main_loop lets its body read and rewrite A", "[main_loop]") {
  using loop = block::main_loop<float>;
  for (const index_t depth : {70, 900}) {
    for (const bool is_transposed : {false, true}) {
      constexpr index_t m = 136;
      constexpr index_t n = 200;
      trial t(on);
      const operand<float> a(t, "a", m, depth, is_transposed);
      const operand<float> b(t, "b", n, depth, false);
      const auto largest = t.output<float, 2>("largest", {m, 2});
      loop::launch(on, hooked_kernel<loop>, {on, a.view, b.view, {/*scans=*/true}}, largest);
      const tensor products = expected_product(a.values, b.values, 0);
      const tensor squares = expected_product(a.values, a.values, 0);
      const tensor expected = tabulate({m, 2}, [&](index_t at) {
        const auto row = products.values.begin() + at / 2 * n;
        return *std::max_element(row + at % 2 * 128, row + (at % 2 == 0 ? 128 : n)) / squares[at / 2 * (m + 1)];
      });
      CHECK(t.matches(largest, expected, {0, 1e-5}));
    }
  }
}

HEDDLE_GPU_TEST("a main_loop keeps float's range and its last bit", "[main_loop]") {
  using loop = block::main_loop<float>;
  trial t(on);
  const auto a = t.input<float, 2>("a", tensor({4, 1}, {0x1.fffffep127, 0x1.000002p-90, -0x1.55555ep0, 0x1.00ff02p20}));
  const auto b = t.input<float, 2>("b", tensor({1, 1}, 0.5));
  const auto c = t.output<float, 2>("c", {4, 1});
  loop::launch(on, product_kernel<loop, float>, {on, a, b}, c);
  CHECK(t.matches(c, expected_product(t.given(a), t.given(b), 0), exactly));
}

HEDDLE_GPU_TEST("a main_loop refuses operands that do not fit together", "[main_loop][errors]") {
  trial t(on);
  const auto a = t.input<float, 2>("a", t.uniform({3, 4}));
  const auto b = t.input<float, 2>("b", t.uniform({3, 5}));
  CHECK(t.refuses([&] { const block::main_loop<float>::plan plan(on, a, b); }, {"main_loop", "depth 4", "depth 5"}));
  const auto two = block::tile_source<float>(a).batched(2, 0);
  CHECK(t.refuses([&] { const block::main_loop<float>::plan plan(on, a, two); }, {"batch of 1", "one of 2"}));
  const block::loop_options greedy{false, false, 1 << 20};
  CHECK(t.refuses([&] { const block::main_loop<float>::plan plan(on, a, a, greedy); }, {"extra_bytes is 1048576"}));
  CHECK(t.refuses([&] { const block::tile_source<float> both(a, b, block::interleave::rows); },
                  {"tile_source", "shape"}));
}

}  // namespace test
