#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/triangle_update/planes.cuh>
#include <heddle/thread/packet.cuh>

// Products of small planes. cuBLAS would pad each to a tile, and memory limits them anyway, so they take plain
// multiplications: a block brings several planes into shared memory, and a thread takes 4 x 4 sums of one.

namespace heddle::detail {

inline constexpr int small_product_threads = 256;

template <class T, class O>
struct small_product {
  plane_factor<T> factors[2];
  planes<O> to;
  index_t end;        ///< of the planes
  int per_block;      ///< planes
  int across, pitch;  ///< a plane's threads in each direction; its lines in shared memory
};

template <class T, class O>
static __global__ void __launch_bounds__(small_product_threads)
    small_product_kernel(index_t first_block, const __grid_constant__ small_product<T, O> p, index_t first) {
  using real = accumulator_t<T>;
  using four = thread::packet<real, 4>;
  const auto n = static_cast<unsigned>(p.to.shape.n);
  const auto size = static_cast<unsigned>(p.to.shape.size());
  const unsigned area = n * p.pitch;
  // Each plane's two factors follow each other, with a line for each value of the summed index.
  auto* const lines = reinterpret_cast<real*>(&block::dynamic_storage<four>());
  first += (first_block + blockIdx.x) * p.per_block;
  const int count = count_before(p.end, first, p.per_block);
  wait_for_previous_kernel();
  launch_dependents();

  // A thread moves the same pair of entries of each plane. The second may be padding.
  const auto for_each_pair = [&](unsigned end, const auto& visit) {
#pragma unroll 1
    for (unsigned at = 2 * thread_id(); at < end; at += 2 * small_product_threads) {
      const unsigned i[] = {at / n, (at + 1) / n};
      visit(at, [&](int which, bool is_transposed) {
        const unsigned j = at + which - i[which] * n;
        return is_transposed ? j * p.pitch + i[which] : i[which] * p.pitch + j;
      });
    }
  };
  for_each_pair(n * n, [&](unsigned at, const auto& place_of) {
    constexpr int batch = 4;
#pragma unroll 1
    for (int start = 0; start < count; start += batch) {
      thread::packet<T, 2> pairs[batch][2];
#pragma unroll
      for (int i = 0; i < 2 * batch; ++i) {
        const T* const from = p.factors[i % 2].of[first + start + i / 2].data + at;
        if (start + i / 2 < count)
          pairs[i / 2][i % 2] = thread::packet<T, 2>::load_some(from, 1, at + 1 < n * n ? 2 : 1, true);
      }
#pragma unroll
      for (int i = 0; i < 2 * batch && start + i / 2 < count; ++i) {
        real* const to = lines + (2 * start + i) * area;
        to[place_of(0, !p.factors[i % 2].is_transposed)] = convert<real>(pairs[i / 2][i % 2][0]);
        if (at + 1 < n * n) to[place_of(1, !p.factors[i % 2].is_transposed)] = convert<real>(pairs[i / 2][i % 2][1]);
      }
    }
  });
  __syncthreads();

  const unsigned plane = thread_id() / (p.across * p.across);
  const unsigned row = thread_id() / p.across % p.across * 4;
  const unsigned column = thread_id() % p.across * 4;
  real* const own = lines + 2 * plane * area;
  real sums[4][4] = {};
  if (plane < count) {
#pragma unroll 4
    for (unsigned k = 0; k < n; ++k) {
      const four left = four::load(own + k * p.pitch + row);
      const four right = four::load(own + area + k * p.pitch + column);
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += left[i / 4] * right[i % 4];
    }
  }
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < 4; ++i) {
    if (plane < count && row + i < n) thread::pack<real>(sums[i]).store(own + (row + i) * p.pitch + column);
  }
  __syncthreads();

  for_each_pair(size, [&](unsigned at, const auto& place_of) {
#pragma unroll 2
    for (int i = 0; i < count; ++i) {
      const real* const from = lines + 2 * i * area;
      const real pair[] = {at < n * n ? from[place_of(0, false)] : 0, at + 1 < n * n ? from[place_of(1, false)] : 0};
      thread::pack<O>(pair).store(p.to[first + i].data + at);
    }
  });
}

/// to = left * right^T for `count` planes from `first` on. It writes zeros to their padding, and reads none.
template <class T, class O>
static void multiply_small_planes(gpu_context& call, const plane_factor<T>& left, const plane_factor<T>& right,
                                  const planes<O>& to, index_t first, index_t count) {
  static_assert(least_padded_order * least_padded_order <= 16 * small_product_threads);
  using four = thread::packet<accumulator_t<T>, 4>;
  const int across = ceil_div(static_cast<int>(to.shape.n), 4);
  const int pitch = 4 * (across | 1);  // which spreads a column over the banks
  const int plane_bytes = 2 * static_cast<int>(to.shape.n) * pitch * int{sizeof(accumulator_t<T>)};
  const int per_block = larger(smaller(small_product_threads / (across * across), 48 * 1024 / plane_bytes), 1);
  const grid size{ceil_div<index_t>(count, per_block), small_product_threads,
                  per_block * plane_bytes + block::dynamic_storage_bytes<four>()};
  call.launch_jobs(small_product_kernel<T, O>, dependent(call, size),
                   small_product<T, O>{{left, right}, to, first + count, per_block, across, pitch}, first);
}

}  // namespace heddle::detail
