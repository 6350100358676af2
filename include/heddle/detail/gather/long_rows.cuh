#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/permute.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/gather/elements.cuh>

// Gathers along contiguous rows that are too long for shared memory. A block holds as many outputs as its registers
// can, each first as its index and then as its value, while the row passes through shared memory a slice at a time.
// Reading the row once for each block is cheaper than a sector from L2 for each output, or than single elements from
// the other blocks of a cluster.

namespace heddle::detail {

inline constexpr int long_gather_threads = 384;

/// A thread's outputs, in groups of 32.
template <class Element>
inline constexpr int long_gather_groups = sizeof(Element) <= 4 ? 4 : 2;

/// Reads a row's indices from `first` on, `step` apart.
template <class Problem>
class index_walk {
  using indices_type = typename Problem::indices_type;

 public:
  HEDDLE_DEVICE index_walk(const Problem& problem, [[maybe_unused]] index_t row, index_t first, int step)
      : indices_(problem.indices), at_(first), step_(step) {
    if constexpr (!is_computed<indices_type>) {
      const auto line = stored(row);
      at_ = global_address(&line[first]);
      step_ = opaque(step * line.stride * sizeof line[0]);
    }
  }

  /// Gives -1 in place of one that does not exist.
  HEDDLE_DEVICE index_t next(bool exists) {
    const std::uint64_t at = at_;
    at_ = opaque(at_ + step_);
    if constexpr (is_computed<indices_type>) {
      return exists ? static_cast<index_t>(indices_.function(static_cast<index_t>(at))) : -1;
    } else {
      return exists ? *from_global_address<std::remove_reference_t<decltype(stored(0)[0])>>(at) : -1;
    }
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE auto stored([[maybe_unused]] index_t row) const {
    if constexpr (is_per_element<indices_type>) {
      return indices_.lines.line(row, 0);
    } else {
      return indices_;
    }
  }

  const indices_type& indices_;
  std::uint64_t at_, step_;  ///< positions, or for stored indices addresses
};

struct row_slices {
  int size, bytes;    ///< of a slice, of which shared memory holds two
  int outputs;        ///< for a block
  divisor by_blocks;  ///< of a row
};

template <class Problem>
static __global__ void __launch_bounds__(long_gather_threads, 1)
    long_gather_kernel(index_t first_job, const __grid_constant__ Problem problem,
                       const __grid_constant__ row_slices slices) {
  using Element = typename Problem::input;
  using word = word_t<sizeof(Element)>;
  using holder = std::conditional_t<sizeof(Element) <= 4, unsigned, std::uint64_t>;
  using mover = block::permute<Element>;
  constexpr int threads = long_gather_threads;
  constexpr int in_flight = 16;
  constexpr int groups = long_gather_groups<Element>;
  const divisor::result job = slices.by_blocks.divide(first_job + blockIdx.x);
  const index_t row = job.quotient;
  const index_t first = job.remainder * slices.outputs + thread_id();
  const int left = count_before(problem.y.length, job.remainder * slices.outputs, slices.outputs) - thread_id();
  const int length = static_cast<int>(problem.x.length);
  const Element* const x = problem.x.line(row, 0).data;
  const auto start_slice = [&](int begin, int buffer) {
    mover slice(reinterpret_cast<Element*>(&block::dynamic_storage<char>() + buffer * slices.bytes));
    if (begin < length) slice.load(x + begin, smaller(slices.size, length - begin));
    __pipeline_commit();
    return slice.tile();
  };
  // Slices are whole packets, so each lies at the same place in its buffer.
  const Element* const tile = start_slice(0, 0);
  start_slice(slices.size, 1);

  holder held[groups][32];
  unsigned are_plain[groups] = {};
  index_walk<Problem> walk(problem, row, first, threads);
#pragma unroll
  for (int done = 0; done < groups * 32; done += in_flight) {
    index_t indices[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k) indices[k] = walk.next((done + k) * threads < left);
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      const int at = done + k;
      held[at / 32][at % 32] = static_cast<unsigned>(indices[k]);
      if (static_cast<std::uint64_t>(indices[k]) < static_cast<unsigned>(length)) are_plain[at / 32] |= 1U << at % 32;
    }
  }
  unsigned waiting[groups];
#pragma unroll
  for (int group = 0; group < groups; ++group) waiting[group] = are_plain[group];

#pragma unroll 1
  for (int begin = 0, buffer = 0; begin < length; begin += slices.size, buffer ^= 1) {
    __pipeline_wait_prior(1);
    __syncthreads();
    const word* const origin =
        reinterpret_cast<const word*>(reinterpret_cast<const char*>(tile) + buffer * slices.bytes) - begin;
    const unsigned end = begin + slices.size;
#pragma unroll
    for (int at = 0; at < groups * 32; ++at) {
      holder& own = held[at / 32][at % 32];
      if ((waiting[at / 32] >> at % 32 & 1) != 0 && static_cast<unsigned>(own) < end) {
        const word value = origin[static_cast<unsigned>(own)];
        own = 0;
        memcpy(&own, &value, sizeof value);
        waiting[at / 32] ^= 1U << at % 32;
      }
    }
    __syncthreads();
    start_slice(begin + 2 * slices.size, buffer);
  }

  auto* const y = problem.y.line(row, 0).data + first;
  int written = 0;
#pragma unroll
  for (int at = 0; at < groups * 32; ++at) {
    Element value;
    memcpy(static_cast<void*>(&value), &held[at / 32][at % 32], sizeof value);
    if ((are_plain[at / 32] >> at % 32 & 1) != 0) y[at * threads] = output_for(problem, 0, value);
    if (at % 32 == 0) written += __popc(are_plain[at / 32]);
  }
  // Indices that are negative or out of range go the slow way.
#pragma unroll 1
  for (int at = written * threads < left ? 0 : left; at < left; at += threads) {
    const index_t index = load_index(problem, row, first + at, 0);
    if (0 <= index && index < length) continue;
    const index_t source = resolve_index(problem, index, row, first + at, 0);
    y[at] = output_for(problem, source, x[larger<index_t>(source, 0)]);
  }
}

/// Returns false, having done nothing, unless the rows are contiguous and long, and give enough outputs.
template <class Problem>
static bool try_long_gather(gpu_context& call, const Problem& problem) {
  using Element = typename Problem::input;
  constexpr index_t most_outputs = index_t{long_gather_threads} * long_gather_groups<Element> * 32;
  constexpr index_t most_bytes_for_output = 16;  // well below the sector that each would read otherwise
  constexpr index_t most_repeats = 8;  // indices that repeat more are often skewed, and L1 then serves them faster
  const auto& x = problem.x;
  const auto& y = problem.y;
  const index_t room = call.device().shared_bytes_per_block;
  const index_t bytes = x.length * index_t{sizeof(Element)};
  const index_t multiprocessors = call.device().multiprocessors;
  // A block has its multiprocessor to itself, so a wave takes as long full as not.
  const index_t fewest = y.outer.size * ceil_div(y.length, most_outputs);
  const index_t blocks = round_up(fewest, multiprocessors) / y.outer.size;
  const index_t outputs = round_up<index_t>(ceil_div(y.length, blocks), warp_size);
  const bool is_long = bytes > (is_per_element<typename Problem::indices_type> ? room / 2 : room - 4 * packet_bytes);
  if (y.inner.size != 1 || x.stride != 1 || y.stride != 1 || !is_long || bytes > most_bytes_for_output * outputs ||
      fewest < multiprocessors / 2 || y.length > most_repeats * x.length) {
    return false;
  }
  const index_t size =
      round_up<index_t>(ceil_div(x.length, ceil_div(bytes, room / 2 - 4 * packet_bytes)), packet_size<Element>);
  const std::size_t slice_bytes = block::permute<Element>::storage_bytes(size);
  call.launch_jobs(
      long_gather_kernel<Problem>, {y.outer.size * blocks, long_gather_threads, 2 * slice_bytes}, problem,
      row_slices{static_cast<int>(size), static_cast<int>(slice_bytes), static_cast<int>(outputs), divisor(blocks)});
  return true;
}

}  // namespace heddle::detail
