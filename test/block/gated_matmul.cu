#include <heddle/block/gated_matmul.cuh>

#include "block/product.hpp"
#include "support/cases.cuh"
#include "thread/kernel_view.cuh"
#include "warp/slices.cuh"

namespace test {
namespace {

template <class T>
struct product_views {
  kernel_view<const T, 2> x;
  kernel_view<const T, 2> w;
  kernel_view<wide<T>, 2> y;
};

template <class Matmul, int Rows, class T>
__device__ void fill_tile(typename Matmul::input_tile& tile, const kernel_view<const T, 2>& x, index_t row,
                          index_t input) {
  for (unsigned i = threadIdx.x; i < Rows * Matmul::depth; i += Matmul::threads) {
    const index_t r = i / Matmul::depth;
    const index_t k = i % Matmul::depth;
    const bool inside = row + r < x.extent(0) && input + k < x.extent(1);
    tile.x[r][k] = inside ? x(row + r, input + k) : heddle::convert<T>(0.F);
  }
}

/// A block takes a tile of both products. If they read the same x it does them in one call, else in one each.
template <class T, int Rows, int Columns>
__global__ void multiply_tiles(product_views<T> value, product_views<T> gate) {
  using matmul = heddle::block::gated_matmul<T, Rows, Columns>;
  __shared__ typename matmul::storage shared;
  __shared__ typename matmul::input_tile gate_input;
  const index_t row = index_t{blockIdx.x} * Rows;
  const index_t column = index_t{blockIdx.y} * Columns;

  matmul product;
  for (index_t k = 0; k < value.x.extent(1); k += matmul::depth) {
    matmul::load_weights(shared.weights, corner_from(value.w, column, k));
    matmul::load_weights(shared.gate_weights, corner_from(gate.w, column, k));
    fill_tile<matmul, Rows>(shared.input, value.x, row, k);
    fill_tile<matmul, Rows>(gate_input, gate.x, row, k);
    matmul::wait_for_weights();
    __syncthreads();
    if (value.x.data_handle() == gate.x.data_handle()) {
      product.accumulate(shared);
    } else {
      product.accumulate_value(shared.input, shared.weights);
      product.accumulate_gate(gate_input, shared.gate_weights);
    }
    __syncthreads();
  }
  for (int r = 0; r < matmul::own_rows; ++r) {
    for (int c = 0; c < matmul::own_columns; ++c) {
      const index_t i = row + matmul::row(r);
      const index_t j = column + matmul::column(c);
      if (i >= value.y.extent(0) || j >= value.y.extent(1)) continue;
      value.y(i, j) = product.value(r, c);
      gate.y(i, j) = product.gate(r, c);
    }
  }
}

/// If x has several rows its second holds a NaN, which must spoil that row alone.
template <class T, int Rows, int Columns>
void check_products(trial& t, index_t rows, index_t inputs, index_t outputs, bool same_input) {
  CAPTURE(Rows, Columns, same_input);
  tensor values = t.uniform({rows, inputs});
  if (rows > 1) values[inputs] = not_a_number;
  const auto views = [&](const std::string& name, const kernel_view<const T, 2>& x) {
    return product_views<T>{x, t.input<T, 2>(name + " weights", t.uniform({outputs, inputs})),
                            t.output<wide<T>, 2>(name, {rows, outputs})};
  };
  const auto value = views("value", t.input<T, 2>("x", values));
  const auto gate = views("gate", same_input ? value.x : t.input<T, 2>("gate's x", t.uniform({rows, inputs})));

  const dim3 blocks((rows + Rows - 1) / Rows, (outputs + Columns - 1) / Columns);
  multiply_tiles<T, Rows, Columns><<<blocks, heddle::block::gated_matmul<T, Rows, Columns>::threads>>>(value, gate);
  for (const product_views<T>& each : {value, gate}) {
    CHECK(t.matches(each.y, expected_product(t.given(each.x), t.given(each.w), roundoff<wide<T>>)));
  }
}

template <class T, int Rows, int Columns>
void check_gated_matmul(const heddle::gpu& on) {
  for (const shape& size : {shape{1, 1, 1}, shape{Rows, 128, Columns}, shape{Rows + 5, 75, Columns + 9}}) {
    for (const storage kind : {storage::padded, storage::shifted, storage::mixed}) {
      for (const bool same_input : {true, false}) {
        trial t(on, kind);
        check_products<T, Rows, Columns>(t, size[0], size[1], size[2], same_input);
      }
    }
  }
}

}  // namespace

HEDDLE_GPU_TEST("block::gated_matmul multiplies 16-bit tiles in float", "[block]") {
  check_gated_matmul<half, 64, 64>(on);
  check_gated_matmul<bfloat16, 32, 96>(on);
}

HEDDLE_GPU_TEST("block::gated_matmul keeps the accuracy of float and double", "[block]") {
  check_gated_matmul<float, 96, 32>(on);
  check_gated_matmul<double, 32, 32>(on);
}

}  // namespace test
