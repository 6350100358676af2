#include <heddle/thread/packet.cuh>

#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

enum class packet_route : std::uint8_t { plain, streaming, through_shared };

/// A thread reverses a row of N elements.
template <class T, int N>
__global__ void reverse_packets(kernel_view<const T, 2> x, packet_route route, kernel_view<T, 2> y) {
  using packet = heddle::thread::packet<T, N>;
  __shared__ __align__(16) T staged[32][N];
  const T* from = &x(threadIdx.x, 0);
  if (route == packet_route::through_shared) {
    heddle::thread::copy_async<N>(staged[threadIdx.x], from);
    heddle::thread::wait_for_copies();
    from = staged[threadIdx.x];
  }
  const packet loaded = packet::load(from);
  packet reversed;
  for (int i = 0; i < N; ++i) reversed.set(i, loaded[N - 1 - i]);
  if (route == packet_route::streaming) {
    reversed.store_streaming(&y(threadIdx.x, 0));
  } else {
    reversed.store(&y(threadIdx.x, 0));
  }
}

template <class T, int N>
void check_whole_packets(const heddle::gpu& on) {
  for (const packet_route route : {packet_route::plain, packet_route::streaming, packet_route::through_shared}) {
    CAPTURE(N, route);
    trial t(on);
    const auto x = t.input<T, 2>("x", t.uniform({32, N}, -120, 120));
    const auto y = t.output<T, 2>("y", {32, N});
    reverse_packets<T, N><<<1, 32>>>(x, route, y);
    const tensor given = t.given(x);
    CHECK(t.matches(y, tabulate({32, N}, [&](index_t at) { return given[at / N * N + N - 1 - at % N]; }), exactly));
  }
}

/// Copies a vector of at most 8 elements into `padded`, which has 8, and rounded into `y`.
template <class T>
__global__ void copy_some(kernel_view<const float, 1> x, bool aligned, float* padded, kernel_view<T, 1> y) {
  const int used = static_cast<int>(x.extent(0));
  const auto loaded = heddle::thread::packet<float, 8>::load_some(x.data_handle(), x.stride(0), used, aligned);
  float values[8];
  for (int i = 0; i < 8; ++i) padded[i] = values[i] = loaded[i];
  heddle::thread::pack<T>(values).store_some(y.data_handle(), y.stride(0), used, aligned);
}

template <class T>
void check_partial_packets(const heddle::gpu& on) {
  for (const index_t used : {1, 5, 8}) {
    for (const storage kind : {storage::packed, storage::shifted, storage::sliced}) {
      trial t(on, kind);
      trial plain(on);
      const auto x = t.input<float, 1>("x", t.uniform({used}));
      const auto y = t.output<T, 1>("y", {used});
      const auto padded = plain.output<float, 1>("padded", {8});
      copy_some<T><<<1, 1>>>(x, kind == storage::packed, padded.data_handle(), y);
      const tensor given = t.given(x);
      CHECK(t.matches(y, given));
      CHECK(plain.matches(padded, tabulate({8}, [&](index_t i) { return i < used ? given[i] : 0; }), exactly));
    }
  }
}

}  // namespace

HEDDLE_GPU_TEST("thread::packet moves from 1 to 64 bytes", "[thread]") {
  check_whole_packets<std::int8_t, 1>(on);
  check_whole_packets<std::int8_t, 16>(on);
  check_whole_packets<half, 1>(on);
  check_whole_packets<half, 2>(on);
  check_whole_packets<bfloat16, 8>(on);
  check_whole_packets<float, 2>(on);
  check_whole_packets<double, 8>(on);
}

HEDDLE_GPU_TEST("thread::packet pads, rounds and stores part of a row of any layout", "[thread]") {
  check_partial_packets<float>(on);
  check_partial_packets<half>(on);
  check_partial_packets<bfloat16>(on);
}

}  // namespace test
