#include <heddle/block/global_columns.cuh>
#include <heddle/block/global_rows.cuh>

#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

/// Each of two warpgroups takes 64 rows and 128 columns of x through its registers, and adds each entry's column.
template <template <class, bool> class From, template <class, bool> class To, class T, class Staging>
__global__ void number_columns_kernel(kernel_view<const T, 2> x, kernel_view<T, 2> y) {
  __shared__ Staging stagings[8];
  auto& staging = stagings[threadIdx.x / 32];
  const index_t first_row = index_t{threadIdx.x / 128} * 64;
  const index_t first = index_t{blockIdx.x} * 128;
  auto values = From<const T, false>(x, first_row).template fetch<128>(first).get(staging).part();
  values.for_each([&](int /*row*/, int column, auto& value) { value += static_cast<float>(column); });
  To<T, false>(y, first_row).store(staging, values, first);
}

__global__ void sum_columns_kernel(kernel_view<const float, 2> x, kernel_view<float, 2> sums) {
  __shared__ heddle::block::store_staging stagings[4];
  const auto tile = heddle::block::global_rows(x, 0).fetch<64>(0).get(stagings[threadIdx.x / 32]);
  sums(threadIdx.x / 32, threadIdx.x % 32) = tile.part<32>(32).sum_columns();
}

template <class T, class Staging = heddle::block::store_staging>
void check_global_tiles(const heddle::gpu& on) {
  using heddle::block::global_columns;
  using heddle::block::global_rows;
  for (const auto kernel : {number_columns_kernel<global_rows, global_columns, T, Staging>,
                            number_columns_kernel<global_columns, global_rows, T, Staging>}) {
    for (const shape& extents : {shape{128, 256}, {72, 136}, {67, 131}, {1, 1}}) {
      for (const storage kind : all_storages) {
        trial t(on, kind);
        const auto x = t.input<T, 2>("x", t.integers(extents, -500, 500));
        const auto y = t.output<T, 2>("y", extents);
        kernel<<<2, 256, 0, on.stream()>>>(x, y);
        const tensor given = t.given(x);
        const auto numbered = [&](index_t at) { return given[at] + static_cast<double>(at % extents[1] % 128); };
        CHECK(t.matches(y, tabulate(extents, numbered), exactly));
      }
    }
  }
}

}  // namespace

HEDDLE_GPU_TEST("global_rows and global_columns move tiles of any view", "[global_rows]") {
  check_global_tiles<half>(on);
  check_global_tiles<float>(on);
  check_global_tiles<double>(on);
  check_global_tiles<half, heddle::block::large_staging>(on);
  check_global_tiles<double, heddle::block::large_staging>(on);
}

HEDDLE_GPU_TEST("sum_columns adds up each warp's rows", "[accumulator]") {
  trial t(on);
  const auto x = t.input<float, 2>("x", t.integers({64, 64}, -99, 99));
  const auto sums = t.output<float, 2>("sums", {4, 32});
  sum_columns_kernel<<<1, 128, 0, on.stream()>>>(x, sums);
  const tensor given = t.given(x);
  const auto sum = [&](index_t at) {
    double total = 0;
    for (index_t row = at / 32 * 16; row < at / 32 * 16 + 16; ++row) total += given[row * 64 + 32 + at % 32];
    return total;
  };
  CHECK(t.matches(sums, tabulate({4, 32}, sum), exactly));
}

}  // namespace test
