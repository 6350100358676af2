#include <heddle/warp/small_tile.cuh>

#include "reference/rounding.hpp"
#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

/// c = a * the transpose of b's lower triangle, and the sums of c's rows. The tiles are padded.
template <class Real>
__global__ void multiply_small(kernel_view<const Real, 2> a, kernel_view<const Real, 2> b, kernel_view<Real, 2> c,
                               kernel_view<Real, 1> row_sums) {
  using heddle::warp::fragment;
  __shared__ heddle::warp::small_tile<Real> tiles[3];
  using heddle::warp::tiled_view;
  tiled_view<const Real>(a).load(tiles[0], 0, 0);
  tiled_view<const Real>(a).load(tiles[1], 16, 0);
  tiled_view<const Real>(b).load(tiles[2], 0, 0, heddle::warp::triangle::lower);
  heddle::thread::wait_for_copies();
  __syncwarp();
  heddle::warp::tile_sums<Real, 2> sums;
  sums.add_product(tiles, tiles[2]);
  __syncwarp();
  sums.store(tiles);
  __syncwarp();
  const auto i = static_cast<int>(threadIdx.x);
  tiled_view<Real>(c).store(tiles[0], 0, 0);
  tiled_view<Real>(c).store(tiles[1], 16, 0);
  fragment<Real> halves[2];
  for (int at = 0; at < 4; ++at) {
    halves[at / 2].add(fragment<Real>([&](int row, int k) { return &tiles[at / 2](row, at % 2 * 8 + k); }));
  }
  row_sums(i) = fragment<Real>::sum_rows(halves[0], halves[1]);
}

template <class Real>
void check_small_product(const heddle::gpu& on) {
  for (const storage kind : all_storages) {
    for (const auto& [rows, order] : {std::pair<index_t, index_t>{32, 16}, {19, 12}, {3, 5}}) {
      trial t(on, kind);
      const auto a = t.input<Real, 2>("a", t.uniform({rows, order}));
      const auto b = t.input<Real, 2>("b", t.uniform({order, order}));
      const auto c = t.output<Real, 2>("c", {32, 16});
      const auto row_sums = t.output<Real, 1>("row_sums", {32});
      multiply_small<Real><<<1, 32>>>(a, b, c, row_sums);
      const tensor left = t.given(a);
      const tensor right = t.given(b);
      tensor products({32, 16});
      tensor totals({32});
      for (index_t i = 0; i < rows; ++i) {
        reference::running_sum total;
        for (index_t j = 0; j < order; ++j) {
          reference::running_sum sum;
          for (index_t k = 0; k <= j; ++k) sum.add(left[i * order + k] * right[j * order + k]);
          sum.store(products, i * 16 + j, roundoff<Real>);
          total.add(sum.value(), sum.error(roundoff<Real>));
        }
        total.store(totals, i, roundoff<Real>);
      }
      CHECK(t.matches(c, products));
      CHECK(t.matches(row_sums, totals));
    }
  }
}

}  // namespace

HEDDLE_GPU_TEST("a warp multiplies small tiles of any layout on the tensor cores", "[warp]") {
  check_small_product<float>(on);
  check_small_product<double>(on);
}

}  // namespace test
