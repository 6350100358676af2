#pragma once

#include <cstdint>

#include <heddle/arch/lane.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/scatter_add/rank_sort.cuh>
#include <heddle/warp/all_reduce.cuh>
#include <heddle/warp/permute.cuh>

// A stable sort in one kernel, for so few keys that a radix sort's time would go on its launches. Every block sorts the
// same samples, reads all the keys, and sorts those that lie between two of the samples.

namespace heddle::detail {

inline constexpr int sample_sort_threads = 1024;
inline constexpr int bucket_capacity = 2 * sample_sort_threads;

/// One for each 64 keys, as far as a block has threads.
HEDDLE_HOST_DEVICE int sample_count(int count) {
  int samples = warp_size;
  while (samples < smaller(count / 64, sample_sort_threads)) samples *= 2;
  return samples;
}

/// Samples are spaced unevenly, so that periodic keys do not fool them.
HEDDLE_HOST_DEVICE int sample_position(int sample, int count) {
  const unsigned jitter = static_cast<unsigned>(sample * sample) * 2654435769U;
  return static_cast<int>((static_cast<unsigned>(sample * count) + (jitter >> 8) % count) / sample_count(count));
}

/// A block's placed keys in shared memory.
struct key_bucket {
  std::uint64_t keys[bucket_capacity];
  int found, below;  ///< how many keys lie in the block's range, and before it

  /// A bitonic sort of the first `count`, with Items for each thread. It follows a barrier, and ends with one.
  template <int Items>
  HEDDLE_DEVICE void sort(int count) {
    const auto place = [](int k) { return thread_id() * Items + k; };
    std::uint64_t own[Items];
#pragma unroll
    for (int k = 0; k < Items; ++k) own[k] = place(k) < count ? keys[place(k)] : UINT64_MAX;
    const auto publish = [&] {
      __syncthreads();
#pragma unroll
      for (int k = 0; k < Items; ++k) keys[place(k)] = own[k];
      __syncthreads();
    };
#pragma unroll 1
    for (int span = 2; span < 2 * count; span *= 2) {
      const auto compare = [&](int stride, const auto& partner_of) {
        std::uint64_t partners[Items];
#pragma unroll
        for (int k = 0; k < Items; ++k) partners[k] = partner_of(k);
#pragma unroll
        for (int k = 0; k < Items; ++k) {
          const bool keeps_less = ((place(k) & stride) == 0) == ((place(0) & span) == 0);
          if ((partners[k] < own[k]) == keeps_less) own[k] = partners[k];
        }
      };
#pragma unroll 1
      for (int stride = span / 2; stride >= warp_size * Items; stride /= 2) {
        publish();
        compare(stride, [&](int k) { return keys[place(k) ^ stride]; });
      }
      // Spans that hold only padding stay as they are.
      if ((place(0) & -larger(span, warp_size * Items)) >= count) continue;
#pragma unroll
      for (int stride = warp_size * Items / 2; stride > 0; stride /= 2) {
        if (stride >= span) continue;
        compare(stride, [&](int k) {
          return stride < Items ? own[k ^ stride] : warp::permute(own[k], lane_id() ^ stride / Items);
        });
      }
    }
    publish();
  }

  /// Takes as many as fit of the keys in [low, high), in any order. It starts and ends with a barrier.
  HEDDLE_DEVICE void collect(const std::uint32_t* all, int count, std::uint64_t low, std::uint64_t high) {
    constexpr int in_flight = 16;
    __syncthreads();
    if (thread_id() == 0) found = below = 0;
    __syncthreads();
    int own_below = 0;
#pragma unroll 1
    for (int first = thread_id(); first < count; first += in_flight * sample_sort_threads) {
      std::uint32_t own[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        const int at = first + k * sample_sort_threads;
        own[k] = at < count ? all[at] : UINT32_MAX;
      }
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        const int at = first + k * sample_sort_threads;
        const std::uint64_t each = placed_key(own[k], at);
        own_below += int{each < low};
        if (each < low || each >= high || at >= count) continue;
        if (const int slot = atomicAdd(&found, 1); slot < bucket_capacity) keys[slot] = each;
      }
    }
    own_below = warp::all_sum(own_below);
    if (lane_id() == 0) atomicAdd(&below, own_below);
    __syncthreads();
  }
};

template <class Value>
static __global__ void __launch_bounds__(sample_sort_threads)
    sample_sort_kernel(std::uint32_t* keys, Value* values, int count) {
  __shared__ key_bucket bucket;
  const int samples = sample_count(count);
  const int own_sample = sample_position(thread_id(), count);
  wait_for_previous_kernel();
  launch_dependents();
  if (thread_id() < samples) bucket.keys[thread_id()] = placed_key(keys[own_sample], own_sample);
  __syncthreads();
  bucket.sort<1>(samples);
  const auto splitter = [&](unsigned block) -> std::uint64_t {
    if (block == 0) return 0;
    return block < gridDim.x ? bucket.keys[block * samples / gridDim.x] : UINT64_MAX;
  };
  const std::uint64_t end = splitter(blockIdx.x + 1);
#pragma unroll 1
  for (std::uint64_t low = splitter(blockIdx.x), high = end; low < end;) {
    bucket.collect(keys, count, low, high);
    const int found = bucket.found;
    found <= sample_sort_threads ? bucket.sort<1>(found) : bucket.sort<2>(smaller(found, bucket_capacity));
    if (found > bucket_capacity) {  // rare: the range is then taken in parts
      high = bucket.keys[bucket_capacity * (bucket_capacity * 3 / 4) / found];
      continue;
    }
    for (int rank = thread_id(); rank < found; rank += sample_sort_threads) {
      keys[count + bucket.below + rank] = static_cast<std::uint32_t>(bucket.keys[rank] >> 32);
      values[count + bucket.below + rank] = values[static_cast<unsigned>(bucket.keys[rank])];
    }
    low = high;
    high = end;
  }
}

/// As try_rank_sort, for at least one key.
template <class Value>
static bool try_sample_sort(gpu_context& call, std::uint32_t* keys, Value* values, index_t count) {
  // With seven samples for each block, a bucket seldom has 2.5 times its share.
  const int most_blocks = smaller(call.device().multiprocessors, sample_sort_threads / 7);
  if (count > most_blocks * bucket_capacity * 2 / 5) return false;
  const int blocks = smaller(most_blocks, sample_count(static_cast<int>(count)));
  call.launch(sample_sort_kernel<Value>, dependent(call, {blocks, sample_sort_threads}), keys, values,
              static_cast<int>(count));
  return true;
}

}  // namespace heddle::detail
