#pragma once

#include <heddle/arch/wgmma.cuh>
#include <heddle/block/tile_schedule.cuh>
#include <heddle/core/device.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::detail {
class loop_planner;
}  // namespace heddle::detail

namespace heddle::block {

/// What the body of a main_loop does besides multiplying. The plan takes these on the host.
///
/// ```cpp
/// #include <heddle/block/loop_plan.cuh>
/// #include <heddle/block/main_loop.cuh>
///
/// using loop = heddle::block::main_loop<__half>;
///
/// // Plans a small result with a long depth. The kernel will leave plan.schedule.splits partial results.
/// inline loop::plan plan_split_k(heddle::gpu on, const __half* a, const __half* b, int depth) {
///   heddle::block::loop_options options;
///   options.may_split = true;
///   return loop::plan(on, heddle::view(a, 128, depth), heddle::view(b, 256, depth), options);
/// }
/// ```
struct loop_options {
  /// The body reads its rows of A whole before it multiplies them, as a norm needs. It must then call
  /// main_loop::tile::scan() for every tile.
  bool scans = false;
  /// The body can take a part of the depth (split-K), and leave partial sums for another kernel to add up. This is
  /// ignored with `scans` or `walks_rows`.
  bool may_split = false;
  /// Bytes of shared memory for the body, at main_loop::extra_storage(). They leave less for the pipelines' stages.
  int extra_bytes = 0;
  /// The body carries a state from tile to tile of the same rows, as a reduction along the rows does. A warpgroup then
  /// stays with its rows for long runs of tiles, and A stays in shared memory if it fits.
  bool walks_rows = false;
};

/// How a main_loop uses the GPU for one product. It is the base of main_loop::plan, which fills it in. The host and any
/// thread may read it.
struct loop_plan {
  tile_schedule schedule;  ///< The jobs. Its `splits` and `runs()` say how many partial results a body leaves.
  int blocks = 0;          ///< The size of the grid.
  bool keeps_a = false;    ///< Whether a job's rows of A are loaded only once, for its scan and all its tiles.
  bool scans = false;      ///< Whether it was made with loop_options::scans.

 private:
  friend class detail::loop_planner;
  template <class T, int Rows, int Columns, class Arithmetic>
  friend class main_loop;

  bool keeps_b = false;     ///< all of B stays in shared memory for the kernel's life
  int first_tile_byte = 0;  ///< of the aligned shared memory
  int last_columns = 0;     ///< that B has in the last tile of columns
  int a_stages = 0, b_stages = 0;
  /// If not 0, the two consumers take turns: each starts a tile when the other has started this many steps of its own.
  /// One's epilogue then overlaps the other's products.
  int lead = 0;
};

}  // namespace heddle::block

namespace heddle::detail {

/// A product and its tiles, as the planner sees them.
struct loop_shape {
  index_t rows, columns;
  int steps;
  int tile_rows, tile_columns;
  int a_bytes, b_bytes;  ///< of a stage
  int other_bytes;       ///< of shared memory
  int step_cycles;       ///< that the tensor cores take for a step of a whole tile
  int sum_bytes;
  bool is_asynchronous, can_multicast;
  int batch;
};

/// The main loop's tuning table. Costs are in cycles of an H100.
class loop_planner {
 public:
  loop_planner(const loop_shape& shape, const device_state& device)
      : shape_(shape), resident_(device.multiprocessors), room_(device.shared_bytes_per_block - shape.other_bytes) {}

  [[nodiscard]] HEDDLE_OUTLINE block::loop_plan plan(const block::loop_options& options) const {
    block::loop_plan plan;
    plan.schedule = {static_cast<int>(ceil_div<index_t>(shape_.rows, shape_.tile_rows)),
                     static_cast<int>(ceil_div<index_t>(shape_.columns, shape_.tile_columns)),
                     shape_.steps,
                     1,
                     1,
                     1,
                     shape_.batch};
    plan.first_tile_byte = shape_.other_bytes - swizzle_alignment;
    plan.last_columns = static_cast<int>((shape_.columns - 1) % shape_.tile_columns + 1);
    plan.scans = options.scans;
    if (!keep_b(plan)) {
      const bool has_runs = options.scans || options.walks_rows;
      share_memory(plan, has_runs);
      deal_jobs(plan, has_runs, options.may_split && !has_runs);
    }
    plan.blocks = plan.schedule.blocks(resident_);
    if (shape_.tile_rows > 64 && shape_.steps <= (shape_.is_asynchronous ? most_steps_in_turns : 1)) {
      // A consumer must be able to get that far ahead without a stage that the other still holds.
      plan.lead =
          smaller(plan.keeps_a ? shape_.steps : plan.a_stages - 1, plan.keeps_b ? shape_.steps : plan.b_stages - 1);
      plan.lead = smaller(plan.lead, shape_.steps);
    }
    return plan;
  }

 private:
  static constexpr int max_stages = 16;
  static constexpr int most_steps_in_turns = 4;         // in a longer tile, a lead only shortens the rings
  static constexpr double tile_cycles = 2500;           // of an epilogue
  static constexpr double scan_cycles = 500;            // for each step
  static constexpr double add_up_cycles = 4000;         // to start the kernel that adds up partial sums
  static constexpr double partial_bytes_a_cycle = 800;  // written and read again
  static constexpr double multicast_gain = 1.08;

  static int stages_in(int bytes, int each) { return smaller(bytes / each, max_stages); }

  bool keep_b(block::loop_plan& plan) const {
    const index_t tiles = index_t{plan.schedule.column_tiles} * shape_.steps;
    if (shape_.batch != 1 || tiles < 1 || tiles > max_stages || 2 * plan.schedule.row_tiles < resident_) return false;
    const int a_stages = stages_in(room_ - static_cast<int>(tiles) * shape_.b_bytes, shape_.a_bytes);
    if (a_stages <= shape_.steps) return false;
    plan.keeps_a = plan.keeps_b = true;
    plan.a_stages = a_stages;
    plan.b_stages = static_cast<int>(tiles);
    plan.schedule = {plan.schedule.row_tiles, plan.schedule.column_tiles, shape_.steps, plan.schedule.column_tiles};
    return true;
  }

  void share_memory(block::loop_plan& plan, bool has_runs) const {
    plan.keeps_a = has_runs && shape_.steps <= stages_in(room_ - 2 * shape_.b_bytes, shape_.a_bytes);
    if (plan.keeps_a) {
      plan.b_stages = larger(smaller((room_ - (shape_.steps + 1) * shape_.a_bytes) / shape_.b_bytes, 4), 2);
    } else {
      plan.b_stages = larger(stages_in(room_, shape_.a_bytes + shape_.b_bytes), 1);
    }
    plan.a_stages = larger(stages_in(room_ - plan.b_stages * shape_.b_bytes, shape_.a_bytes), 1);
  }

  /// Tries each cluster size with each length of run, or each number of splits.
  void deal_jobs(block::loop_plan& plan, bool has_runs, bool may_split) const {
    const block::tile_schedule plain = plan.schedule;
    const index_t tiles = index_t{plain.row_tiles} * plain.column_tiles * plain.batch;
    const int most_splits =
        may_split && tiles > 0 ? static_cast<int>(smaller<index_t>(shape_.steps / 2, 4 * resident_ / tiles)) : 1;
    const int choices = larger(smaller(has_runs ? plain.column_tiles : most_splits, resident_), 1);
    double least = infinity<double>;
    for (int cluster = 1; cluster <= (shape_.can_multicast && plain.row_tiles > 1 ? 2 : 1); ++cluster) {
      for (int ways = 1; ways <= choices; ++ways) {
        const int run = has_runs ? larger(ceil_div(plain.column_tiles, ways), 1) : 1;
        const block::tile_schedule trial(plain.row_tiles, plain.column_tiles, plain.steps, run, has_runs ? 1 : ways,
                                         cluster, plain.batch);
        if (const double cycles = cycles_of(trial, plan.scans || plan.keeps_a); cycles < least) {
          least = cycles;
          plan.schedule = trial;
        }
      }
    }
  }

  [[nodiscard]] double cycles_of(const block::tile_schedule& schedule, bool reads_a_first) const {
    const double step = shape_.step_cycles * (shape_.rows <= 64 ? 0.6 : 1);
    const double tile = ceil_div(schedule.steps, schedule.splits) * step + tile_cycles;
    const double job = schedule.run * tile + (reads_a_first ? schedule.steps * scan_cycles : 0);
    const double waves = ceil_div<unsigned>(schedule.jobs(), resident_ / schedule.cluster);
    const double partial_bytes =
        static_cast<double>(shape_.batch * shape_.rows * shape_.columns) * shape_.sum_bytes * schedule.splits;
    const double adding = schedule.splits > 1 ? add_up_cycles + partial_bytes / partial_bytes_a_cycle : 0;
    const bool is_busy = 2 * schedule.blocks(resident_) > resident_;
    return waves * job / (schedule.cluster > 1 && is_busy ? multicast_gain : 1) + adding;
  }

  loop_shape shape_;
  int resident_, room_;
};

}  // namespace heddle::detail
