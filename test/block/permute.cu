#include <heddle/block/permute.cuh>

#include "reference/primitives.hpp"
#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

constexpr int longest_row = 1024;

/// One block takes the contiguous rows in turn, using its tile again with no barrier of its own. Small elements
/// get a plain array in place of the storage.
template <class T, class Source>
__global__ void permute_rows_in_block(kernel_view<const T, 2> x, kernel_view<const int, 1> index, kernel_view<T, 2> y) {
  using mover = heddle::block::permute<T, longest_row>;
  __shared__ typename mover::storage shared;
  __shared__ __align__(16) T plain[longest_row + 16 / sizeof(T)];
  __shared__ __align__(16) Source sources[longest_row];
  mover permute = sizeof(T) < 4 ? mover(plain) : mover(shared);
  const int count = static_cast<int>(y.extent(1));
  for (unsigned i = threadIdx.x; i < index.size(); i += blockDim.x) sources[i] = static_cast<Source>(index(i));
  for (index_t row = 0; row < x.extent(0); ++row) {
    permute.load(x.data_handle() + row * x.stride(0), static_cast<int>(x.extent(1)));
    permute.store(y.data_handle() + row * y.stride(0), sources, count);
  }
}

/// Rows of odd length start at every alignment.
template <class T, class Source>
void check_block_permute(const heddle::gpu& on, int threads) {
  CAPTURE(threads, sizeof(Source));
  constexpr index_t rows = 17;
  for (const auto& [from, to] : {std::pair{1, 1}, {5, 0}, {3, 1001}, {999, 37}, {longest_row, longest_row}}) {
    for (const storage kind : {storage::packed, storage::shifted}) {
      trial t(on, kind);
      const auto x = t.input<T, 2>("x", t.uniform({rows, from}, -120, 120));
      const auto index = t.input<int, 1>("index", t.integers({to}, 0, from - 1));
      const auto y = t.output<T, 2>("y", {rows, to});
      permute_rows_in_block<T, Source><<<1, threads>>>(x, index, y);
      CHECK(t.matches(y, reference::gather(t.given(x), t.given(index), 1), exactly));
    }
  }
}

}  // namespace

HEDDLE_GPU_TEST("block::permute moves tiles of any length and alignment", "[block]") {
  check_block_permute<std::int8_t, std::uint16_t>(on, 32);
  check_block_permute<half, std::int32_t>(on, 50);
  check_block_permute<float, std::uint16_t>(on, 256);
  check_block_permute<double, std::int64_t>(on, 96);
}

}  // namespace test
