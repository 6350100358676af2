#include <heddle/block/global_rows.cuh>
#include <heddle/block/pipeline.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/block/tile_product.cuh>

#include "block/product.hpp"
#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

using chain_product = heddle::block::tile_product<half, 64>;
using chain_ring = heddle::block::pipeline<chain_product::b_tile>;

struct chain_storage {
  chain_product::b_tile tiles[2];
  chain_ring::storage barriers;
  heddle::block::store_staging staging[4];
};

/// Passes 64 rows through square layers, whose weights follow each other along the source's depth. Each result feeds
/// the next product from its registers.
__global__ void chain_kernel(const __grid_constant__ heddle::block::tile_source<half> weights, int layers,
                             kernel_view<const half, 2> x, kernel_view<float, 2> y) {
  auto& shared = heddle::block::dynamic_storage<chain_storage>();
  const chain_ring ring(shared.barriers, shared.tiles, 2, weights);
  if (threadIdx.x == 0) ring.initialize(4);
  __syncthreads();
  chain_ring::position at;
  if (threadIdx.x >= 128) {
    for (int layer = 0; layer < layers; ++layer, at = ring.next(at)) ring.fill(at, weights, {0, layer});
    return;
  }
  auto& staging = shared.staging[threadIdx.x / 32];
  auto values = heddle::block::global_rows(x, 0).fetch<64>(0).get(staging).part();
  for (int layer = 0; layer < layers; ++layer, at = ring.next(at)) {
    chain_product::sums next;
    chain_product::a_registers rounded;
    rounded.set(0, values);
    chain_product::start(next, rounded, ring.wait(at), {false, weights.is_transposed()});
    chain_product::finish(next);
    ring.release(at);
    values = next;
  }
  heddle::block::global_rows(y, 0).store(staging, values, 0);
}

/// Thread i reads i % 9 elements from element i / 9 on.
__global__ void pending_kernel(const half* x, kernel_view<half, 2> y) {
  const auto packet =
      heddle::thread::pending_packet<half>(x + threadIdx.x / 9, 1, static_cast<int>(threadIdx.x % 9), false).get();
  for (int i = 0; i < 8; ++i) y(threadIdx.x, i) = packet[i];
}

}  // namespace

HEDDLE_GPU_TEST("a pipeline feeds a chain of products", "[pipeline]") {
  constexpr index_t layers = 5;
  for (const storage kind : all_storages) {
    trial t(on, kind);
    // Sparse weights of 1 and -1 keep every sum a small whole number.
    const auto weight = [&](index_t) {
      return t.integer(0, 15) == 0 ? static_cast<double>(2 * t.integer(0, 1) - 1) : 0.0;
    };
    const auto w = t.input<half, 2>("w", tabulate({64, layers * 64}, weight), 0);
    const auto x = t.input<half, 2>("x", tabulate({50, 64}, [&](index_t) { return t.integer(-2, 2); }));
    const auto y = t.output<float, 2>("y", {50, 64});
    heddle::block::tile_source<half> source(w);
    source.enable_tma(on);
    chain_kernel<<<1, 256, heddle::block::dynamic_storage_bytes<chain_storage>(), on.stream()>>>(source, layers, x, y);

    const tensor all = t.given(w);
    tensor expected = t.given(x);
    for (index_t layer = 0; layer < layers; ++layer) {
      const auto own = [&](index_t at) { return all[(at / 64 * layers + layer) * 64 + at % 64]; };
      expected = expected_product(expected, tabulate({64, 64}, own), 0);
    }
    CHECK(t.matches(y, expected, exactly));
  }
}

HEDDLE_GPU_TEST("a pending_packet reads any length at any address", "[packet]") {
  trial t(on);
  const auto x = t.input<half, 1>("x", tabulate({12}, [](index_t i) { return i + 1; }));
  const auto y = t.output<half, 2>("y", {36, 8});
  pending_kernel<<<1, 36, 0, on.stream()>>>(x.data_handle(), y);
  CHECK(t.matches(y, tabulate({36, 8}, [](index_t at) { return at % 8 < at / 8 % 9 ? at / 72 + at % 8 + 1 : 0; }),
                  exactly));
}

}  // namespace test
