#pragma once

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/gated_linear/problem.cuh>

// Runs an epilogue on pre-activations that lie in global memory: the parts of a split product, or saved ones.

namespace heddle::detail {

/// One thread's N adjacent columns of a row, as a part for an epilogue.
template <class Real, int N>
struct column_run {
  Real of[N];

  template <class Visit, class... Others>
  HEDDLE_DEVICE void zip(const Visit& visit, Others&... others) {
#pragma unroll
    for (int i = 0; i < N; ++i) visit(of[i], beside(others, i)...);
  }

 private:
  static HEDDLE_DEVICE Real& beside(column_run& other, int i) { return other.of[i]; }
  static HEDDLE_DEVICE Real beside(const column_run& other, int i) { return other.of[i]; }
};

/// The mask of its row.
template <class Real>
struct run_mask {
  Real factor;

  template <int N>
  HEDDLE_DEVICE void apply(column_run<Real, N>& run) const {
    run.zip([&](Real& value) { value = apply_mask(value, factor); });
  }
};

/// The place of such runs.
template <class Real, int N>
struct run_place {
  index_t row;

  template <class T>
  [[nodiscard]] HEDDLE_DEVICE strided<T> open(const row_set<T>& view) const {
    return view[row];
  }

  template <class T>
  static HEDDLE_DEVICE thread::pending_packet<T, N> start_load(const strided<const T>& from, index_t column) {
    return {&from[column], from.stride, count_before(from.size, column, N),
            from.stride == 1 && is_aligned(&from[column], packet_bytes)};
  }

  template <class T>
  static HEDDLE_DEVICE column_run<Real, N> arrived(const thread::pending_packet<T, N>& pending) {
    const auto raw = pending.get();
    column_run<Real, N> result;
#pragma unroll
    for (int i = 0; i < N; ++i) result.of[i] = convert<Real>(raw[i]);
    return result;
  }

  template <class T>
  static HEDDLE_DEVICE column_run<Real, N> load(const strided<const T>& from, index_t column) {
    return arrived(start_load(from, column));
  }

  template <class T>
  static HEDDLE_DEVICE void store(const strided<T>& to, const column_run<Real, N>& values, index_t column) {
    thread::pack<T>(values.of).store_some(
        &to[column], to.stride, count_before(to.size, column, N),
        to.stride == 1 && is_aligned(&to[column], smaller<int>(N * sizeof(T), packet_bytes)));
  }
};

/// [splits, rows, columns], with the columns in a gated_loop's order.
template <class T>
struct split_products {
  using real = accumulator_t<T>;

  real* data;
  int splits;
  index_t rows, columns;

  [[nodiscard]] HEDDLE_DEVICE matrix<real> of_split(int split) const {
    return {data + split * rows * columns, rows, columns, columns, 1};
  }
};

template <class T>
using layer_run = column_run<accumulator_t<T>, packet_size<T>>;
template <class T>
using layer_place = run_place<accumulator_t<T>, packet_size<T>>;

template <class T>
HEDDLE_DEVICE void read_both(layer_run<T>& value, layer_run<T>& gate, const split_products<T>& from, index_t row,
                             index_t column, const gated_layer<T>& layer) {
  using packet = thread::packet<accumulator_t<T>, packet_size<T>>;
  layer.value.bias.read(column, count_before(layer.outputs(), column, packet::size), value.of);
  layer.gate.bias.read(column, count_before(layer.outputs(), column, packet::size), gate.of);
#pragma unroll 4
  for (int split = 0; split < from.splits; ++split) {
    const auto* first = &from.of_split(split)(row, column / 64 * 128 + column % 64);
    const packet of_value = packet::load(first);
    const packet of_gate = packet::load(first + 64);
#pragma unroll
    for (int i = 0; i < packet::size; ++i) {
      value.of[i] += of_value[i];
      gate.of[i] += of_gate[i];
    }
  }
}

template <class T>
HEDDLE_DEVICE void read_both(layer_run<T>& value, layer_run<T>& gate, const both_rows<const T>& from, index_t row,
                             index_t column, const gated_layer<T>& /*layer*/) {
  const auto of_value = layer_place<T>::start_load(from.value[row], column);
  const auto of_gate = layer_place<T>::start_load(from.gate[row], column);
  value = layer_place<T>::arrived(of_value);
  gate = layer_place<T>::arrived(of_gate);
}

inline constexpr int finish_threads = 128;

template <class Source, class T, class Epilogue>
static __global__ void __launch_bounds__(finish_threads)
    finish_rows_kernel(const __grid_constant__ Source source, const __grid_constant__ gated_layer<T> layer,
                       const __grid_constant__ Epilogue epilogue, divisor by_runs, index_t runs) {
  wait_for_previous_kernel();
  launch_dependents();
  for (index_t i = index_t{blockIdx.x} * finish_threads + thread_id(); i < runs;
       i += index_t{gridDim.x} * finish_threads) {
    const auto [row, run] = by_runs.divide(i);
    const layer_place<T> place{row};
    layer_run<T> value;
    layer_run<T> gate;
    read_both(value, gate, source, row, run * packet_size<T>, layer);
    epilogue.at(place)(run * packet_size<T>, value, gate, run_mask<accumulator_t<T>>{layer.mask[row]});
  }
}

template <class Source, class T, class Epilogue>
static void finish_rows(gpu_context& call, const Source& source, const gated_layer<T>& layer,
                        const Epilogue& epilogue) {
  const index_t per_row = ceil_div<index_t>(layer.outputs(), packet_size<T>);
  const index_t runs = layer.rows() * per_row;
  call.launch(finish_rows_kernel<Source, T, Epilogue>,
              dependent(call, {ceil_div<index_t>(runs, finish_threads), finish_threads}), source, layer, epilogue,
              divisor(larger<index_t>(per_row, 1)), runs);
}

}  // namespace heddle::detail
