#pragma once

#include <cstring>

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/divisor.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/gather/elements.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

inline constexpr int direct_gather_threads = 256;

/// Elements that a thread has in flight.
template <class Element>
inline constexpr int direct_gather_items = smaller<int>(larger<int>(64 / sizeof(Element), 1), 32);

/// A run is the adjacent outputs that share an index and are evenly spaced in x and in y.
struct gather_runs {
  static constexpr int max_per_tile = 1024;

  index_t count;                   ///< of outputs
  index_t size;                    ///< of a run
  std::uint64_t x_bytes, y_bytes;  ///< from one of its elements to the next
  int tile;                        ///< outputs for a block
  unsigned inverse;                ///< 2^31 / size, rounded up
  bool packs;                      ///< whether y is contiguous and aligned, so that neighbours can be stored together
  divisor by_size, by_runs_in_line, by_length;

  /// The addresses that a run would have at the start of the tile.
  struct alignas(8) origins {
    std::uint64_t source, target;
    int mark;  ///< of index_rule, or 0
  };
};

/// The general path. A block first finds where each run of its tile starts, and then moves the elements.
template <class Problem>
static __global__ void __launch_bounds__(direct_gather_threads, 4)
    direct_gather_kernel(index_t first_job, const __grid_constant__ Problem problem,
                         const __grid_constant__ gather_runs runs) {
  using output = typename Problem::output;
  constexpr int threads = direct_gather_threads;
  constexpr int items = direct_gather_items<typename Problem::input>;
  constexpr int plain_batch = sizeof(output) <= 2 && items % 4 == 0 ? 4 : 1;
  auto* starts = &block::dynamic_storage<gather_runs::origins>();

  const index_t first = (first_job + blockIdx.x) * runs.tile;
  const int count = static_cast<int>(smaller<index_t>(runs.count - first, runs.tile));
  const divisor::result origin = runs.by_size.divide(first);
  // Seen from the tile, a run that is longer than it is as long as it.
  const int size = static_cast<int>(smaller<index_t>(runs.size, runs.tile));
  const int lead = size - static_cast<int>(smaller<index_t>(runs.size - origin.remainder, size));
  const auto run_of = [&](int at) { return static_cast<int>(__umulhi(2 * (at + lead), runs.inverse)); };

  bool has_marks = false;
#pragma unroll 2
  for (int run = thread_id(); run <= run_of(count - 1); run += threads) {
    const auto [line, within] = runs.by_runs_in_line.divide(origin.quotient + run);
    const auto [o, j] = runs.by_length.divide(line);
    const index_t i = within * runs.size + (run == 0 ? origin.remainder : 0);
    const index_t source = resolve_index(problem, load_index(problem, o, j, i), o, j, i);
    const unsigned start = larger(run * size - lead, 0);
    starts[run] = {global_address(&problem.x.line(o, i)[source]) - start * runs.x_bytes,
                   global_address(&problem.y.line(o, i)[j]) - start * runs.y_bytes,
                   static_cast<int>(smaller<index_t>(source, 0))};
    has_marks |= source < 0;
  }

  // A plain tile is whole, and all its indices name elements. A thread takes `batch` neighbours at a time.
  const auto move = [&](auto plain) {
    constexpr bool is_plain = decltype(plain)::value;
    constexpr int batch = is_plain ? plain_batch : 1;
    const auto place = [&](int k) { return (k / batch * threads + thread_id()) * batch + k % batch; };
    typename Problem::input values[items] = {};
#pragma unroll
    for (int k = 0; k < items; ++k) {
      const int at = is_plain ? place(k) : smaller(place(k), count - 1);
      const gather_runs::origins& start = starts[run_of(at)];
      const std::uint64_t address = start.source + static_cast<unsigned>(at) * runs.x_bytes;
      if (is_plain || start.mark == 0) values[k] = *from_global_address<const typename Problem::input>(address);
    }
#pragma unroll
    for (int k = 0; k < items; k += batch) {
      const int at = place(k);
      if constexpr (batch > 1) {
        thread::packet<output, batch> neighbours;
#pragma unroll
        for (int i = 0; i < batch; ++i) neighbours.set(i, output_for(problem, 0, values[k + i]));
        neighbours.store(problem.y.data + first + at);
      } else if (is_plain || at < count) {
        const gather_runs::origins& start = starts[run_of(at)];
        *from_global_address<output>(start.target + static_cast<unsigned>(at) * runs.y_bytes) =
            output_for(problem, is_plain ? 0 : start.mark, values[k]);
      }
    }
  };
  if (__syncthreads_or(has_marks ? 1 : 0) == 0 && count == threads * items && (plain_batch == 1 || runs.packs)) {
    move(std::true_type{});
  } else {
    move(std::false_type{});
  }
}

template <class Element>
bool is_contiguous(const line_set<Element>& lines) {
  return lines.inner.has_step(1) && (lines.length <= 1 || lines.stride == lines.inner.size) &&
         lines.outer.has_step(lines.length * lines.inner.size);
}

template <class Problem>
static void launch_direct_gather(gpu_context& call, const Problem& problem) {
  const axis_group& from = problem.x.inner;
  const axis_group& to = problem.y.inner;
  const index_t size =
      is_per_element<typename Problem::indices_type> ? 1 : smaller(from.extent[from.rank - 1], to.extent[to.rank - 1]);
  const index_t tile = smaller(index_t{direct_gather_threads} * direct_gather_items<typename Problem::input>,
                               smaller<index_t>(size, 64) * gather_runs::max_per_tile);
  const gather_runs runs{problem.y.outer.size * problem.y.length * to.size,
                         size,
                         from.stride[from.rank - 1] * sizeof(typename Problem::input),
                         to.stride[to.rank - 1] * sizeof(typename Problem::output),
                         static_cast<int>(tile),
                         static_cast<unsigned>(ceil_div(index_t{1} << 31, smaller(size, tile))),
                         is_contiguous(problem.y) && is_aligned(problem.y.data, packet_bytes),
                         divisor(size),
                         divisor(to.size / size),
                         divisor(problem.y.length)};
  call.launch_jobs(
      direct_gather_kernel<Problem>,
      {ceil_div(runs.count, tile), direct_gather_threads, (tile / size + 2) * sizeof(gather_runs::origins)}, problem,
      runs);
}

/// Whether the inner axes can be regrouped into packets.
template <class Element>
bool has_inner_packets(const line_set<Element>& lines) {
  constexpr int wide = packet_size<Element>;
  return is_aligned(lines.data, packet_bytes) && lines.inner.has_runs_of(wide) && lines.outer.is_multiple_of(wide) &&
         (lines.length <= 1 || lines.stride % wide == 0);
}

template <class Packet, class Element>
line_set<Packet> as_inner_packets(const line_set<Element>& lines) {
  constexpr int wide = packet_size<Element>;
  line_set<Packet> packets{reinterpret_cast<Packet*>(lines.data), lines.outer, lines.length, lines.stride / wide, {}};
  for (index_t& stride : packets.outer.stride) stride /= wide;
  const int last = lines.inner.rank - 1;
  for (int axis = 0; axis < last; ++axis)
    packets.inner.append(lines.inner.extent[axis], lines.inner.stride[axis] / wide);
  packets.inner.append(lines.inner.extent[last] / wide, 1);
  return packets;
}

/// The direct gather, 16 bytes at a time where the gathered runs allow it.
template <class Problem>
static void direct_gather(gpu_context& call, const Problem& problem) {
  using Element = typename Problem::input;
  using Indices = typename Problem::indices_type;
  if constexpr (Problem::is_copy && !is_per_element<Indices> && packet_bytes % sizeof(Element) == 0 &&
                sizeof(Element) < packet_bytes) {
    if (has_inner_packets(problem.x) && has_inner_packets(problem.y)) {
      Element repeated[packet_size<Element>];
      for (Element& each : repeated) each = problem.fill;
      uint4 fill;
      std::memcpy(&fill, repeated, sizeof fill);
      launch_direct_gather(call, gather_problem<uint4, uint4, Indices, absent>{as_inner_packets<const uint4>(problem.x),
                                                                               as_inner_packets<uint4>(problem.y),
                                                                               problem.indices,
                                                                               problem.rule,
                                                                               {},
                                                                               fill});
      return;
    }
  }
  launch_direct_gather(call, problem);
}

}  // namespace heddle::detail
