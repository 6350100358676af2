#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/tma.cuh>
#include <heddle/block/shared_tile.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// Names one tile of a tile_source.
struct tile_index {
  int row_tile;   ///< The tile starts at row `Tile::rows * row_tile`.
  int step;       ///< Its place along the depth, counted in tiles.
  int entry = 0;  ///< Which matrix of a batch it lies in.
};

/// How two matrices of one shape make one operand.
enum class interleave : std::uint8_t {
  none,   ///< There is only one matrix.
  rows,   ///< 64 rows of the first, 64 of the second, and so on: two products side by side.
  depth,  ///< A step of the first, a step of the second, and so on: the sum of two products.
};

/// Describes an operand of [rows, depth] in global memory, from which shared tiles are filled. The matrix may have any
/// strides and alignment, and reads as zeros beyond its edges. A main_loop, a pipeline and a tile_copy all take one.
///
/// It is made on the host, and does not own the data. A kernel takes it as a `const __grid_constant__` parameter, or as
/// part of one, since TMA reads its descriptors from there. It has no storage and no barriers.
///
/// ```cpp
/// #include <heddle/block/tile_source.cuh>
///
/// // Two weight matrices as one operand B, so that each tile of A * B^T holds columns of both products.
/// inline heddle::block::tile_source<__half> pair_up(heddle::gpu on, const __half* w, const __half* v, int n, int k) {
///   heddle::block::tile_source<__half> both(heddle::view(w, n, k), heddle::view(v, n, k),
///                                           heddle::block::interleave::rows);
///   both.enable_tma(on);
///   return both;
/// }
/// ```
///
/// @tparam T `__half`, `__nv_bfloat16`, float or double.
template <class T>
class tile_source {
  static_assert(detail::is_real<T>, "heddle::block::tile_source: T must be __half, __nv_bfloat16, float or double");
  using line_set = detail::row_set<const T>;
  static constexpr int line_length = 128 / sizeof(T);

 public:
  /// Describes a view of rank 2.
  template <class View>
  tile_source(const View& view) : tile_source(view, view, interleave::none) {}

  /// Describes two views that alternate as `order` says. It throws heddle::error if their extents differ.
  template <class First, class Second>
  tile_source(const First& first, const Second& second, interleave order) : order_(order) {
    adopt(as_lines(first), as_lines(second));
  }

  /// Returns a batch of `count` such matrices, each `stride` elements after the one before. A batch cannot be combined
  /// with of_tiles(). Call enable_tma() after this, not before.
  [[nodiscard]] tile_source batched(index_t count, index_t stride) const {
    tile_source result = *this;
    result.batch_ = count;
    result.batch_stride_ = count > 1 ? stride : 0;
    result.has_maps_ = false;
    result.find_alignment();
    return result;
  }

  /// Lets pipelines load by TMA, where that is possible: on Hopper, if the rows or the columns are contiguous and start
  /// on 16 bytes. Otherwise it does nothing. A main_loop's plan calls this itself.
  __forceinline__ void enable_tma(const gpu& on) {
    detail::gpu_context call(on, "tile_source");
    if (call.admit({}, {})) enable_tma(call.device());
    detail::raise_if_failed(call.outcome());
  }

  /// @cond
  // For the library's own launchers; not part of the interface.
  HEDDLE_OUTLINE void enable_tma(const detail::device_state& device) {
    has_maps_ = device.generation == 9 && (tiles_ != nullptr || is_aligned());
    for (int i = 0; i < (order_ == interleave::none ? 1 : 2) && has_maps_ && tiles_ == nullptr; ++i) {
      const line_set& each = lines_[i];
      has_maps_ = each.rows.rank == 1 &&
                  detail::describe_lines(maps_[i], each.data, sizeof(T), each.rows.size, each.columns,
                                         each.rows.stride[0] * index_t{sizeof(T)}, batch_,
                                         batch_stride_ * index_t{sizeof(T)}, is_transposed_ ? line_length : 64);
    }
  }
  /// @endcond

  /// Describes the same matrix as `original`, but read from ready-made tiles in global memory. A pipeline of that Tile
  /// then takes each in one plain copy, however awkward the original was to read or to convert.
  ///
  /// Write the tiles first with tile_copy::by_block(). The one for `{row_tile, step}` goes to `tiles[row_tile * steps +
  /// step]`, where `steps` is the result's steps().
  template <class Other, class Tile>
  static tile_source of_tiles(const tile_source<Other>& original, const Tile* tiles) {
    const index_t rows = original.is_transposed_ ? original.lines_[0].columns : original.lines_[0].rows.size;
    const index_t depth = original.depth();
    const detail::matrix<const T> shape{nullptr, rows, depth, depth, 1};
    tile_source result(shape, shape, original.order_);
    result.lay_out(result.lines_[0], result.lines_[1], original.is_transposed_);
    result.tiles_ = tiles;
    result.tile_steps_ = result.steps();
    return result;
  }

  /// Returns the same matrix, for a kernel that cannot take transposed tiles. If is_transposed() held, its loads are
  /// then slow. It is not for a source from of_tiles().
  [[nodiscard]] tile_source untransposed() const {
    tile_source result = *this;
    if (is_transposed_) result.lay_out(lines_[0].transposed(), lines_[1].transposed(), false);
    return result;
  }

  /// How many rows it has. With interleave::rows, each of the two matrices is padded to a multiple of 64.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t rows() const { return rows_; }
  /// The entries of its batch; 1 if it is not batched.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t batch() const { return batch_; }
  /// The depth of one matrix.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t depth() const {
    return is_transposed_ ? lines_[0].rows.size : lines_[0].columns;
  }
  /// How many tiles, each 128 bytes of T deep, cover the depth. With interleave::depth, that counts both matrices.
  [[nodiscard]] int steps() const {
    return static_cast<int>(detail::ceil_div<index_t>(depth(), line_length)) * (order_ == interleave::depth ? 2 : 1);
  }
  /// How its two matrices alternate, if it has two.
  [[nodiscard]] HEDDLE_HOST_DEVICE interleave order() const { return order_; }
  /// Whether its tiles are transposed, which they are if the columns are contiguous and the rows are not.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_transposed() const { return is_transposed_; }
  /// Whether it can be read in packets of 16 bytes.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_aligned() const { return alignment_ == packet_bytes; }
  /// Whether it comes from of_tiles.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_packed() const { return tiles_ != nullptr; }
  /// Whether enable_tma has succeeded.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool has_tma() const { return has_maps_; }

 private:
  template <class Tile>
  friend class pipeline;
  template <class Tile>
  friend class tile_copy;
  template <class Other>
  friend class tile_source;

  /// Memory is read along lines, which are the rows or, if the source is transposed, the columns.
  template <class Int>
  struct place {
    int matrix;
    Int line, position;
  };

  template <class View>
  static line_set as_lines(const View& view) {
    const auto m = detail::as_matrix(view);
    static_assert(std::is_same_v<decltype(m.data), T*> || std::is_same_v<decltype(m.data), const T*>,
                  "heddle::block::tile_source: the view's elements must have type T");
    return detail::as_rows(detail::matrix<const T>{m.data, m.rows, m.columns, m.row_stride, m.column_stride});
  }
  static line_set as_lines(const line_set& same) { return same; }

  HEDDLE_OUTLINE void adopt(const line_set& first, const line_set& second) {
    if (first.rows.size != second.rows.size || first.columns != second.columns) {
      detail::raise_if_failed(detail::failure(errc::invalid_argument, "tile_source", "the two views differ in shape"));
    }
    rows_ = order_ == interleave::rows ? 2 * detail::round_up<index_t>(first.rows.size, 64) : first.rows.size;
    panels_ = static_cast<int>(detail::ceil_div<index_t>(rows_, 64));
    row_shift_ = int{order_ == interleave::rows};
    step_shift_ = int{order_ == interleave::depth};
    lay_out(first, second, first.is_column_major() && second.is_column_major());
  }

  HEDDLE_OUTLINE void lay_out(const line_set& first, const line_set& second, bool is_transposed) {
    is_transposed_ = is_transposed;
    has_maps_ = false;
    lines_[0] = is_transposed_ ? first.transposed() : first;
    lines_[1] = is_transposed_ ? second.transposed() : second;
    find_alignment();
  }

  void find_alignment() {
    alignment_ = copy_bytes_ = 0;
    for (int elements = 1; elements <= packet_size<T> && batch_stride_ % elements == 0; elements *= 2) {
      if (!lines_[0].rows_align_to(elements) || !lines_[1].rows_align_to(elements)) break;
      alignment_ = elements * sizeof(T);
      if (lines_[0].columns % elements == 0) copy_bytes_ = alignment_;
    }
  }

  [[nodiscard]] HEDDLE_DEVICE bool is_evenly_spaced() const {
    return lines_[0].rows.rank == 1 && lines_[1].rows.rank == 1;
  }

  /// Where a panel has its first element of a step of that depth.
  template <class Int>
  [[nodiscard]] HEDDLE_DEVICE place<Int> locate(Int panel, int step, int step_depth) const {
    const Int row = (panel >> row_shift_) * 64;
    const Int k = static_cast<Int>(step >> step_shift_) * step_depth;
    return {(static_cast<int>(panel) & row_shift_) | (step & step_shift_), is_transposed_ ? k : row,
            is_transposed_ ? row : k};
  }

  /// One thread starts to copy a panel by TMA.
  HEDDLE_DEVICE void load_panel(shared_tile<T, 64>& to, int entry, int panel, int step, detail::mbarrier& landed,
                                bool multicasts) const {
    const place<int> at = locate(panel, step, line_length);
#pragma unroll
    for (int box = 0; box < 64 / line_length; ++box) {
      if (box > 0 && !is_transposed_) break;
      detail::load_box(&to(box * line_length, 0, true), maps_[at.matrix], entry, at.line,
                       at.position + box * line_length, landed, multicasts);
    }
  }

  /// Where packet `index` of a panel of a Tile comes from.
  template <class Tile>
  [[nodiscard]] HEDDLE_DEVICE place<index_t> locate_packet(index_t panel, int step, unsigned index) const {
    constexpr int wide = packet_size<typename Tile::element>;
    constexpr int per_row = Tile::depth / wide;
    place<index_t> at = locate(panel, step, Tile::depth);
    at.line += is_transposed_ ? index / 8 % Tile::depth : index / per_row;
    at.position += wide * (is_transposed_ ? index / 8 / Tile::depth * 8 + index % 8 : index % per_row);
    return at;
  }

  /// Asks L2 for the start of each of a panel's 64 pieces of 128 bytes; `piece` says which this thread takes.
  HEDDLE_DEVICE void prefetch_panel(int entry, index_t panel, int step, int piece) const {
    const place<index_t> at = locate(panel, step, line_length);
    const line_set& from = lines_[at.matrix];
    const index_t line = at.line + (is_transposed_ ? piece % line_length : piece);
    const index_t position = at.position + (is_transposed_ ? piece / line_length * line_length : 0);
    if (line < from.rows.size && position < from.columns)
      detail::prefetch(&from[line][position] + entry * batch_stride_);
  }

  CUtensorMap maps_[2] = {};
  line_set lines_[2];
  const void* tiles_ = nullptr;  ///< if not null, they stand in for the lines
  index_t rows_ = 0, batch_ = 1, batch_stride_ = 0;
  int panels_ = 0, tile_steps_ = 0;
  int row_shift_ = 0, step_shift_ = 0;  ///< 1 along the axis that is interleaved
  int alignment_ = 0;                   ///< of every line, in bytes up to 16; 0 if lines are not contiguous
  int copy_bytes_ = 0;  ///< the same, but it also divides their length, so that no copy reaches past one
  interleave order_;
  bool is_transposed_ = false;
  bool has_maps_ = false;
};

}  // namespace heddle::block
