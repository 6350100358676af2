#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/sparse/driver.cuh>
#include <heddle/detail/sparse/head_set.cuh>

// A gather reads whole sectors of memory, so it wastes most of them unless each row's features lie together.

namespace heddle::detail {

template <class T>
byte_range span_of(const head_set<T>& all) {
  byte_range range = span_of(all.first);
  if (range.bytes > 0) range.bytes += (all.heads - 1) * all.head_stride * index_t{sizeof(T)};
  return all.heads > 0 ? range : byte_range{};
}

inline constexpr int head_copy_threads = 256;
inline constexpr int head_copy_tile_bits = 11;
inline constexpr int head_copy_tile = 1 << head_copy_tile_bits;

/// Copies through tiles of shared memory, so that each side is walked along the axis that is the closer in its memory.
template <class Word>
static __global__ void __launch_bounds__(head_copy_threads, 3)
    copy_heads_kernel(const __grid_constant__ head_set<const Word> from, const __grid_constant__ head_set<Word> to,
                      head_map heads, int column_bits, divisor by_column_tiles, index_t tiles) {
  constexpr int own = head_copy_tile / head_copy_threads;
  __shared__ Word tile[head_copy_tile + head_copy_tile / warp_size];
  __shared__ index_t column_offsets[2][warp_size];  // of each side; negative past the last column
  wait_for_previous_kernel();
  launch_dependents();
  const int row_bits = head_copy_tile_bits - column_bits;
#pragma unroll 1
  for (index_t t = blockIdx.x; t < tiles; t += gridDim.x) {
    const divisor::result corner = by_column_tiles.divide(t);
    if (thread_id() < warp_size) {
      const auto [head, feature] = heads((corner.remainder << column_bits) + thread_id());
      column_offsets[0][thread_id()] = head < from.heads ? &from(0, head, feature) - from.first.data : -1;
      column_offsets[1][thread_id()] = head < from.heads ? &to(0, head, feature) - to.first.data : -1;
    }
    __syncthreads();
    const int rows = count_before(from.rows(), corner.quotient << row_bits, 1 << row_bits);
    // Calls visit(k, whether it exists, its address, its place in the tile) for each of this thread's elements.
    const auto for_each_element = [&](const auto& side, const index_t* offsets, auto visit) {
      const bool goes_down =
          side.first.row_stride < (side.features() > 1 ? side.first.column_stride : side.head_stride);
      auto* const first = &side.first(corner.quotient << row_bits, 0);
#pragma unroll
      for (int k = 0; k < own; ++k) {
        const int at = k * head_copy_threads + thread_id();
        const int i = goes_down ? at & ((1 << row_bits) - 1) : at >> column_bits;
        const int j = goes_down ? at >> row_bits : at & ((1 << column_bits) - 1);
        const int place = (i << column_bits) + j;
        visit(k, i < rows && offsets[j] >= 0, first + i * side.first.row_stride + offsets[j],
              tile[place + place / warp_size]);
      }
    };
    Word words[own] = {};
    for_each_element(from, column_offsets[0], [&](int k, bool exists, const Word* element, Word& /*staged*/) {
      if (exists) words[k] = *element;
    });
    for_each_element(from, column_offsets[0],
                     [&](int k, bool /*exists*/, const Word* /*element*/, Word& staged) { staged = words[k]; });
    __syncthreads();
    for_each_element(to, column_offsets[1], [](int /*k*/, bool exists, Word* element, const Word& staged) {
      if (exists) *element = staged;
    });
    __syncthreads();
  }
}

template <class T>
static void copy_heads(gpu_context& call, const head_set<const T>& from, const head_set<T>& to) {
  using word = unsigned_like<T>;
  const int columns = lanes_to_cover(from.width());
  const index_t column_tiles = ceil_div<index_t>(from.width(), columns);
  const index_t tiles = ceil_div<index_t>(from.rows(), head_copy_tile / columns) * column_tiles;
  call.launch(copy_heads_kernel<word>, dependent(call, {tiles, head_copy_threads}), from.template as<const word>(),
              to.template as<word>(), head_map(0, from.features()), __builtin_ctz(columns), divisor(column_tiles),
              tiles);
}

/// A view, or a dense row-major stand-in for it in scratch if that is faster over so many visits to rows. A refusal
/// leaves it as it is. With a const T, the stand-in is a copy; otherwise, write_back() fills the view.
template <class T>
class HEDDLE_PER_MODULE row_major {
  using element = std::remove_const_t<T>;

 public:
  row_major(cpu_context& /*call*/, const head_set<T>& view, index_t /*edges*/, bool /*must_merge*/ = false)
      : view_(view) {}

  /// `must_merge` says that heads which do not follow each other in memory would take a pass each.
  row_major(gpu_context& call, const head_set<T>& view, index_t edges, bool must_merge = false) : view_(view) {
    const bool spares_passes = must_merge && !view.merges() && view.heads > 2 && view.rows() <= edges;
    const index_t size = spares_passes || pays(edges) ? view.rows() * view.width() : 0;
    memory_ = edges > small_graph_edges ? call.scratch<element>(size, false) : call.optional_scratch<element>(size);
  }

  [[nodiscard]] head_set<T> get() const {
    return memory_ ? head_set<T>::packed(memory_.get(), view_.rows(), view_.heads, view_.features()) : view_;
  }

  [[nodiscard]] bool is_copy() const { return memory_ != nullptr; }
  [[nodiscard]] const head_set<T>& view() const { return view_; }
  [[nodiscard]] head_set<element> stand_in() const {
    return head_set<element>::packed(memory_.get(), view_.rows(), view_.heads, view_.features());
  }

 private:
  [[nodiscard]] bool pays(index_t edges) const {
    const index_t spacing = view_.features() > 1 ? view_.first.column_stride : view_.head_stride;
    if (edges <= small_graph_edges || view_.width() < 2 || spacing <= 1) return false;
    const index_t waste = smaller<index_t>(smaller(spacing, view_.width()), 32 / sizeof(T));
    return (std::is_const_v<T> ? edges : view_.rows()) * (waste - 1) >= 2 * view_.rows();
  }

  head_set<T> view_;
  std::unique_ptr<element[], gpu_context::scratch_deleter> memory_;
};

/// An input as row_major gives it.
template <class Context, class T>
static row_major<const T> gathered_rows(Context& call, const head_set<const T>& view, index_t edges,
                                        bool must_merge = false) {
  row_major<const T> rows(call, view, edges, must_merge);
  if constexpr (std::is_same_v<Context, gpu_context>) {
    if (rows.is_copy()) copy_heads(call, view, rows.stand_in());
  }
  return rows;
}

template <class Context, class T>
static void write_back([[maybe_unused]] Context& call, [[maybe_unused]] const row_major<T>& rows) {
  if constexpr (std::is_same_v<Context, gpu_context>) {
    if (rows.is_copy()) copy_heads(call, rows.stand_in().as_const(), rows.view());
  }
}

}  // namespace heddle::detail
