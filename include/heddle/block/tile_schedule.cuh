#pragma once

#include <heddle/core/config.cuh>

namespace heddle::block {

/// Deals the tiles of a product to a persistent grid. A job is one tile of rows, a run of tiles of columns, and one
/// split of the depth, in one entry of a batch. The blocks of a cluster take jobs that differ only in their rows. Jobs
/// that run at the same time form a square, so that they share their operands in L2. It is made on the host, and any
/// thread may ask it.
///
///     for (unsigned i = schedule.first_job(); i < schedule.jobs(); i = schedule.next_job(i)) work(schedule[i]);
struct tile_schedule {
  tile_schedule() = default;

  /// `run` is the tiles of columns in a job. `splits` jobs share the steps of a tile (split-K), and are at most as many
  /// as those, unless 1. A cluster has 1 or 2 blocks.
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

  /// For reading.
  int row_tiles = 0, column_tiles = 0, steps = 0, run = 1, splits = 1, cluster = 1, batch = 1;

  /// Ranges end before their `end`. In a cluster, the last block's row_tile may lie past the end.
  struct job {
    int row_tile;
    int first_column_tile, end_column_tile;
    int split, first_step, end_step;
    int entry;
  };

  /// How many runs cover a row of tiles.
  [[nodiscard]] HEDDLE_HOST_DEVICE int runs() const { return static_cast<int>(column_groups_); }

  /// Counted by clusters.
  [[nodiscard]] HEDDLE_HOST_DEVICE unsigned jobs() const { return jobs_; }

  /// The grid for a GPU that runs that many blocks at once.
  [[nodiscard]] int blocks(int resident) const {
    return static_cast<int>(detail::smaller<unsigned>(jobs(), resident / cluster)) * cluster;
  }

  [[nodiscard]] HEDDLE_DEVICE unsigned first_job() const { return blockIdx.x >> (cluster - 1); }
  [[nodiscard]] HEDDLE_DEVICE unsigned next_job(unsigned index) const { return index + (gridDim.x >> (cluster - 1)); }

  /// This block's part of a job.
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
