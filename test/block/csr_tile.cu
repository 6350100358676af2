#include <heddle/block/csr_tile.cuh>

#include "sparse/graphs.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

/// Each edge gets its row three ways: from own_rows(), from row_of(), and from begin() and end().
template <int Threads, int Capacity>
__global__ void __launch_bounds__(Threads) find_rows(const int* offsets, index_t rows, kernel_view<index_t, 2> found) {
  using tile_type = heddle::block::csr_tile<Threads, Capacity>;
  __shared__ typename tile_type::storage shared;
  const tile_type tile(shared, tile_type::start_of(offsets, rows, blockIdx.x),
                       tile_type::start_of(offsets, rows, blockIdx.x + 1));
  tile.assign(offsets);
  const auto own_rows = tile.own_rows();
  tile.share_rows();
  __syncthreads();
  const heddle::block::csr_position start = tile.start();
  for (int i = 0; i < tile_type::own_edges && tile_type::own_edge(i) < tile.edges(); ++i) {
    const int edge = tile_type::own_edge(i);
    found(start.edge + edge, 0) = start.row + own_rows[i];
    found(start.edge + edge, 1) = start.row + tile.row_of(edge);
  }
  for (int row = static_cast<int>(threadIdx.x); row < tile.rows(); row += Threads) {
    for (int edge = tile.begin(row); edge < tile.end(row); ++edge) found(start.edge + edge, 2) = start.row + row;
  }
}

template <int Threads, int Capacity>
void check_csr_tile(trial& t, const graph& g) {
  const index_t edges = g.columns.size();
  const auto offsets = t.input<int, 1>("offsets", g.offsets);
  const auto found = t.in_out<index_t, 2>("found", tensor({edges, 3}, -1));
  const auto tiles = static_cast<unsigned>((rows_of(g) + edges) / Capacity + 2);
  find_rows<Threads, Capacity><<<tiles, Threads>>>(offsets.data_handle(), rows_of(g), found);
  const tensor rows = reference::edge_rows(g.offsets, edges);
  CHECK(t.matches(found, tabulate({edges, 3}, [&](index_t i) { return rows[i / 3]; })));
}

}  // namespace

HEDDLE_GPU_TEST("block::csr_tile finds the row of every edge", "[block]") {
  for (const index_t edges : {few_edges, many_edges}) {
    trial t(on);
    check_csr_tile<256, 2048>(t, skewed_graph(t, edges));
    check_csr_tile<32, 64>(t, skewed_graph(t, edges));
  }
}

}  // namespace test
