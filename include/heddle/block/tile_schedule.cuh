#pragma once

#include <heddle/core/config.cuh>

namespace heddle::block {

/// Deals the tiles of a matrix product to the blocks of a persistent grid.
///
/// A block takes one *job* at a time: one tile of rows, a run of adjacent tiles of columns, and one split of the depth,
/// in one entry of a batch. The blocks of a cluster take jobs that differ only in their rows. Jobs that run at the same
/// time cover a compact patch of the result, so that they share their operands in L2.
///
/// It is made on the host and passed to a kernel with a one-dimensional grid. Any thread may call its members, and all
/// of a block get the same jobs. It has no storage and no barriers.
///
/// ```cpp
/// #include <heddle/block/tile_schedule.cuh>
///
/// // Launch with schedule.blocks(resident) blocks. Each tile records which block took it.
/// __global__ void record_owners(heddle::block::tile_schedule schedule, unsigned* owners) {
///   for (unsigned i = schedule.first_job(); i < schedule.jobs(); i = schedule.next_job(i)) {
///     const auto job = schedule[i];
///     if (threadIdx.x > 0 || job.row_tile >= schedule.row_tiles || job.split > 0 || job.entry > 0) continue;
///     for (int column = job.first_column_tile; column < job.end_column_tile; ++column)
///       owners[job.row_tile * schedule.column_tiles + column] = blockIdx.x;
///   }
/// }
/// ```
struct tile_schedule {
  /// A schedule with no jobs.
  tile_schedule() = default;

  /// Sets the members of the same names, which are then only for reading. There must be fewer than 2^31 jobs.
  tile_schedule(int row_tiles, int column_tiles, int steps, int run = 1, int splits = 1, int cluster = 1, int batch = 1)
      : row_tiles(row_tiles),
        column_tiles(column_tiles),
        steps(steps),
        run(run),
        splits(splits),
        cluster(cluster),
        batch(batch),
        row_groups_(detail::ceil_div(row_tiles, cluster)),
        column_groups_(detail::ceil_div(column_tiles, run)),
        jobs_(row_groups_ * column_groups_ * splits * batch) {}

  int row_tiles = 0;     ///< How many tiles cover the rows of the result.
  int column_tiles = 0;  ///< How many cover its columns.
  int steps = 0;         ///< How many cover the depth.
  int run = 1;           ///< The most tiles of columns in one job.
  int splits = 1;        ///< How many jobs share the steps of a tile (split-K): 1, or at most `steps`.
  int cluster = 1;       ///< The blocks in a cluster: 1 or 2.
  int batch = 1;         ///< How many independent products there are.

  /// What one block does in one turn.
  struct job {
    int row_tile;           ///< Its tile of rows. In the second block of a cluster, this may lie past the last.
    int first_column_tile;  ///< Where its run of tiles starts.
    int end_column_tile;    ///< One past the last tile of its run.
    int split;              ///< Which of the `splits` parts of the depth it covers.
    int first_step;         ///< Where that part starts.
    int end_step;           ///< One past the last step of that part.
    int entry;              ///< Which product of the batch it belongs to.
  };

  /// How many runs cover a row of tiles.
  [[nodiscard]] HEDDLE_HOST_DEVICE int runs() const { return static_cast<int>(column_groups_); }

  /// How many jobs there are. Those that the blocks of a cluster take together count as one.
  [[nodiscard]] HEDDLE_HOST_DEVICE unsigned jobs() const { return jobs_; }

  /// How many blocks to launch on a GPU that runs `resident` of them at once.
  [[nodiscard]] int blocks(int resident) const {
    return static_cast<int>(detail::smaller<unsigned>(jobs(), resident / cluster)) * cluster;
  }

  /// The index of this block's first job.
  [[nodiscard]] HEDDLE_DEVICE unsigned first_job() const { return blockIdx.x >> (cluster - 1); }
  /// The index of this block's job after `index`. The block is done when that is jobs() or more.
  [[nodiscard]] HEDDLE_DEVICE unsigned next_job(unsigned index) const { return index + (gridDim.x >> (cluster - 1)); }

  /// This block's part of the job with that index.
  HEDDLE_DEVICE job operator[](unsigned index) const {
    job own{0, 0, column_tiles, 0, 0, steps, 0};
    if (batch > 1) {
      const unsigned per_entry = row_groups_ * column_groups_ * splits;
      own.entry = static_cast<int>(index / per_entry);
      index %= per_entry;
    }
    if (splits > 1) {
      const unsigned per_split = row_groups_ * column_groups_;
      own.split = static_cast<int>(index / per_split);
      index %= per_split;
      const int longer = steps % splits;
      own.first_step = steps / splits * own.split + detail::smaller(own.split, longer);
      own.end_step = own.first_step + steps / splits + int{own.split < longer};
    }
    unsigned row_group = index;
    if (run < column_tiles) {
      const unsigned band = 16 >> (cluster - 1);
      const unsigned per_band = band * column_groups_;
      const unsigned first = index / per_band * band;
      const unsigned height = detail::smaller(band, row_groups_ - first);
      row_group = first + index % per_band % height;
      own.first_column_tile = static_cast<int>(index % per_band / height) * run;
      own.end_column_tile = detail::smaller(own.first_column_tile + run, column_tiles);
    }
    own.row_tile = static_cast<int>(row_group * cluster + (blockIdx.x & (cluster - 1)));
    return own;
  }

 private:
  unsigned row_groups_ = 0, column_groups_ = 0, jobs_ = 0;
};

}  // namespace heddle::block
