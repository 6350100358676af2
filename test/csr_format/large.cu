#include <heddle/csr_format.cuh>

#include "support/cases.cuh"
#include "support/large_matrix.cuh"

namespace test {
namespace {

constexpr index_t cycle = 1000;
constexpr index_t laps = 2147490;
constexpr index_t edges_past_limit = cycle * laps;
static_assert(edges_past_limit > index_t{1} << 31);

__global__ void count_in_cycles(int* data) {
  const index_t step = static_cast<index_t>(gridDim.x) * blockDim.x;
  for (index_t at = static_cast<index_t>(blockIdx.x) * blockDim.x + threadIdx.x; at < edges_past_limit; at += step) {
    data[at] = static_cast<int>(at % cycle);
  }
}

}  // namespace

HEDDLE_GPU_TEST("the CSR conversions take more than 2^31 edges", "[csr_format][large]") {
  const large_matrix<int> given(edges_past_limit, 1);
  const large_matrix<int> found(edges_past_limit, 1);
  require_device_memory(25 * edges_past_limit);  // for scratch
  count_in_cycles<<<4096, 256>>>(given.data());
  const auto nodes = heddle::view(given.data(), edges_past_limit);

  trial t(on);
  const heddle::csr result{t.output<index_t, 1>("result.offsets", {cycle + 1}),
                           heddle::view(found.data(), edges_past_limit)};
  const auto check_result = [&](auto column_at) {
    CHECK(t.matches(result.offsets, tabulate({cycle + 1}, [](index_t row) { return row * laps; }), exactly));
    for (const index_t at : found.telling_rows()) CHECK(found.rows({at})[0] == column_at(at));
    cuda_check(cudaMemset(found.data(), 0xff, edges_past_limit * sizeof(int)));
  };

  heddle::coo_to_csr(on, nodes, nodes, result);
  check_result([](index_t at) { return at / laps; });

  // The second row is the last lap, which lies wholly past 2^31.
  const heddle::csr a{t.input<index_t, 1>("offsets", list({0, edges_past_limit - cycle, edges_past_limit})), nodes};
  heddle::csr_transpose(on, a, result);
  check_result([](index_t at) { return at % laps == laps - 1 ? 1 : 0; });

  const auto of_rows = t.output<index_t, 1>("row_degrees", {2});
  const auto of_columns = t.output<index_t, 1>("column_degrees", {cycle});
  heddle::count_degrees(on, a, of_rows, of_columns);
  CHECK(t.matches(of_rows, list({edges_past_limit - cycle, cycle}), exactly));
  CHECK(t.matches(of_columns, tensor({cycle}, laps), exactly));
  on.release_scratch();
}

}  // namespace test
