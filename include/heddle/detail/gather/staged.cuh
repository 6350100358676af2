#pragma once

#include <cstdint>

#include <heddle/block/permute.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/gather/elements.cuh>

// Gathers into contiguous rows, from rows that fit in shared memory.

namespace heddle::detail {

/// A tile is `rows` whole rows of x, then a fill and a zero for the indices that name no element. A table of where in
/// all that each output comes from may follow: it is the same for every tile, so a block builds it once. One that does
/// not fit there lies in scratch.
struct gather_staging {
  int rows = 0;          ///< 0 if staging does not suit the problem
  int table_offset = 0;  ///< 0 if there is no table
  int bytes = 0;
  divisor by_length;
  bool is_strided = false;  ///< whether a tile is not contiguous in x
  std::uint32_t* global_table = nullptr;
};

/// The place in a tile of `rows` rows of n elements that stands for a source, or for one of index_rule's marks.
HEDDLE_DEVICE int slot_of(int source, int row, int rows, int n) {
  return source >= 0 ? row * n + source : rows * n + int{source == index_rule::use_zero};
}

/// Step j: an entry of the table in scratch, which is for tiles of one row.
template <class Problem>
struct fill_global_table {
  Problem problem;
  std::uint32_t* table;

  HEDDLE_DEVICE void operator()(index_t j) const {
    const index_t source = resolve_index(problem, load_index(problem, 0, j, 0), 0, j, 0);
    table[j] = slot_of(static_cast<int>(source), 0, 1, static_cast<int>(problem.x.length));
  }
};

/// Calls visit(output, row, source) for the outputs of `rows` rows from `first` on.
template <class Problem, class Visit>
HEDDLE_DEVICE void for_each_source(const Problem& problem, const gather_staging& staging, index_t first, int rows,
                                   Visit visit) {
  constexpr int in_flight = 4;
  const int threads = static_cast<int>(blockDim.x);
  const int count = rows * static_cast<int>(problem.y.length);
#pragma unroll 1
  for (int done = thread_id(); done < count; done += in_flight * threads) {
    divisor::result places[in_flight];
    index_t values[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      places[k] = staging.by_length.divide(static_cast<unsigned>(smaller(done + k * threads, count - 1)));
      values[k] = load_index(problem, first + places[k].quotient, places[k].remainder, 0);
    }
#pragma unroll
    for (int k = 0; k < in_flight && done + k * threads < count; ++k) {
      const auto [row, j] = places[k];
      visit(done + k * threads, static_cast<int>(row),
            static_cast<int>(resolve_index(problem, values[k], first + row, j, 0)));
    }
  }
}

/// Copies `rows` rows of any layout, from `first` on, to a tile. Adjacent threads take adjacent rows, as suits a
/// transposed x.
template <class Element>
HEDDLE_DEVICE void load_strided_rows(Element* tile, const line_set<const Element>& x, index_t first, int rows) {
  constexpr int in_flight = 8;
  const int n = static_cast<int>(x.length);
  const int threads = static_cast<int>(blockDim.x);
  // More rows at a time than the loads need would only meet bank conflicts.
  const int across = smaller(smaller(rows, threads), larger(in_flight * threads / n, 8));
  const int step = threads / across;
  if (thread_id() >= across * step) return;
#pragma unroll 1
  for (int row = thread_id() % across; row < rows; row += across) {
    const Element* const from = x.data + x.outer(first + row);
#pragma unroll 1
    for (int j = thread_id() / across; j < n; j += in_flight * step) {
      Element values[in_flight] = {};
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        if (j + k * step < n) values[k] = from[(j + k * step) * x.stride];
      }
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        if (j + k * step < n) tile[row * n + j + k * step] = values[k];
      }
    }
  }
}

template <class Problem, bool WithTable>
static __global__ void __launch_bounds__(1024)
    staged_gather_kernel(const __grid_constant__ Problem problem, const __grid_constant__ gather_staging staging) {
  using Element = typename Problem::input;
  const int n = static_cast<int>(problem.x.length);
  auto& shared = block::dynamic_storage<typename block::permute<Element>::storage>();
  block::permute<Element> permute(shared);

  const index_t own_first = index_t{blockIdx.x} * staging.rows;
  for (index_t first = own_first; first < problem.x.outer.size; first += index_t{gridDim.x} * staging.rows) {
    const int rows = static_cast<int>(smaller<index_t>(staging.rows, problem.x.outer.size - first));
    if (staging.is_strided) {
      load_strided_rows(permute.tile(), problem.x, first, rows);
    } else {
      permute.load(problem.x.data + problem.x.outer(first), rows * n);
    }
    auto* to = problem.y.data + problem.y.outer(first);
    if constexpr (WithTable) {
      auto* table = reinterpret_cast<std::uint16_t*>(reinterpret_cast<char*>(&shared) + staging.table_offset);
      const int fill_slot = staging.rows * n;
      if (thread_id() < 2) permute.tile()[fill_slot + thread_id()] = thread_id() == 0 ? problem.fill : Element{};
      if (staging.global_table != nullptr) {
        wait_for_previous_kernel();
        permute.store(to, staging.global_table, static_cast<int>(problem.y.length));
        continue;
      }
      if (first == own_first) {
        for_each_source(problem, staging, 0, staging.rows, [&](int output, int row, int source) {
          table[output] = slot_of(source, row, staging.rows, n);
        });
      }
      permute.store(to, table, rows * static_cast<int>(problem.y.length));
    } else {
      permute.wait();
      for_each_source(problem, staging, first, rows, [&](int output, int row, int source) {
        to[output] = output_for(problem, source, permute.tile()[row * n + larger(source, 0)]);
      });
      __syncthreads();
    }
  }
}

template <class Problem>
inline constexpr bool may_have_table = Problem::is_copy && !is_per_element<typename Problem::indices_type>;

/// Plans tiles of about `elements`, or of one row if that is longer. With 0, it chooses.
template <class Problem>
gather_staging plan_gather_staging(const Problem& problem, const device_state& device, int elements) {
  using Element = typename Problem::input;
  constexpr index_t max_slots = index_t{UINT16_MAX} + 1;
  constexpr int sparsest = 8;    // staging reads whole rows, which is a waste if few of their elements are wanted
  constexpr int shortest = 512;  // of a row that makes a tile alone
  constexpr int packed_bytes = 8192;
  constexpr int strided_elements = 8192;  // more, since their loads overlap nothing
  const auto& x = problem.x;
  const auto& y = problem.y;
  const index_t longer = larger(x.length, y.length);
  if (y.inner.size != 1 || y.stride != 1 || x.length == 0 || x.length > sparsest * y.length || longer > INT32_MAX / 2) {
    return {};
  }

  // Rows that load an element at a time must give enough outputs to pay for that, and fewer if boxes cannot take them.
  const bool repays_strided = y.outer.has_step(y.length) && 4 * y.length >= (x.outer.rank > 1 ? 1 : 8) * x.length;
  const bool is_strided = x.stride != 1 || (repays_strided && !x.outer.has_step(x.length) && x.length < shortest);
  if (is_strided && !repays_strided) return {};
  if (elements == 0) elements = is_strided ? strided_elements : packed_bytes / int{sizeof(Element)};

  const bool dense = is_strided || (x.outer.has_step(x.length) && y.outer.has_step(y.length));
  const bool fills_device = longer <= elements || x.outer.size >= device.multiprocessors;
  if (!fills_device || (!dense && longer < shortest)) return {};
  index_t rows = dense && longer < elements ? larger<index_t>(elements / longer, 2) : 1;
  // Several rows together can make a whole number of packets, which keeps every tile aligned.
  index_t together = 1;
  while (together * x.length % packet_size<Element> != 0 || together * y.length % packet_size<Element> != 0)
    together *= 2;
  if (dense && together * longer <= 4 * index_t{elements}) rows = round_up(rows, together);
  rows = smaller(rows, x.outer.size);

  const index_t slots = rows * x.length + 2;
  const index_t tile_bytes = block::permute<Element>::storage_bytes(slots);
  const index_t with_table = tile_bytes + rows * y.length * index_t{sizeof(std::uint16_t)};
  if (tile_bytes > device.shared_bytes_per_block) return {};
  const bool has_table = may_have_table<Problem> && slots <= max_slots && with_table <= device.shared_bytes_per_block;
  return {static_cast<int>(rows), static_cast<int>(has_table ? tile_bytes : 0),
          static_cast<int>(has_table ? with_table : tile_bytes), divisor(y.length), is_strided};
}

template <class Problem>
static void launch_staged_gather(gpu_context& call, const Problem& problem, gather_staging staging) {
  // A block whose tile leaves room for few others on its multiprocessor needs more threads of its own.
  const int fitting = call.device().shared_bytes_per_block / staging.bytes;
  int threads = 1024;
  while (threads > 256 && threads / 2 * fitting >= 1024) threads /= 2;
  const bool has_global_table =
      may_have_table<Problem> && staging.table_offset == 0 && staging.rows == 1 && !staging.is_strided;
  const auto global_table = call.scratch<std::uint32_t>(has_global_table ? problem.y.length : 0);
  staging.global_table = global_table.get();
  if constexpr (may_have_table<Problem>) {
    if (has_global_table)
      for_each_index(call, problem.y.length, fill_global_table<Problem>{problem, staging.global_table});
  }
  const auto kernel = staging.table_offset > 0 || has_global_table
                          ? staged_gather_kernel<Problem, may_have_table<Problem>>
                          : staged_gather_kernel<Problem, false>;
  const index_t tiles = ceil_div<index_t>(problem.x.outer.size, staging.rows);
  const index_t blocks = smaller(tiles, call.resident_blocks(kernel, threads, staging.bytes));
  const grid size{blocks, threads, static_cast<std::size_t>(staging.bytes)};
  call.launch(kernel, has_global_table ? dependent(call, size) : size, problem, staging);
}

}  // namespace heddle::detail
