#pragma once

#include <heddle/block/global_rows.cuh>
#include <heddle/block/loop_plan.cuh>
#include <heddle/block/pipeline.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/block/tile_product.cuh>

namespace heddle::block {

/// The loop of a persistent kernel over the tiles of `A * B^T`, for A of [m, k] and B of [n, k]. It loads and
/// multiplies, and the kernel's *body* says what happens before and after each product.
///
/// One warpgroup, the producer, fills a pipeline for each operand. For each 64 rows of a tile, a consumer warpgroup
/// runs the body and a tile_product, and holds those rows' sums in its registers.
///
/// The loop takes the whole block, all of its shared memory, and named barriers 1 to 4. So the kernel declares no
/// `__shared__` variables, and asks for loop_options::extra_bytes instead. It has the launch bounds `(threads, 1)`, and
/// takes the plan first, as a `const __grid_constant__`.
///
/// ```cpp
/// #include <heddle/block/main_loop.cuh>
///
/// using loop = heddle::block::main_loop<__half>;
///
/// __global__ void __launch_bounds__(loop::threads, 1) gemm_kernel(const __grid_constant__ loop::plan plan, float* c) {
///   loop::run(plan, [&](loop::tile& tile) {
///     tile.store(tile.multiply(), heddle::view(c, plan.a.rows(), plan.b.rows()));
///   });
/// }
///
/// inline void gemm(heddle::gpu on, const __half* a, const __half* b, float* c, int m, int n, int k) {
///   loop::launch(on, gemm_kernel, loop::plan(on, heddle::view(a, m, k), heddle::view(b, n, k)), c);
/// }
/// ```
///
/// @tparam T The operands' type: `__half`, `__nv_bfloat16`, float or double.
/// @tparam Rows The height of a tile: 64 or 128.
/// @tparam Columns Its width: 64, 128 or 256, and at most `max_product_columns<Arithmetic>`.
/// @tparam Arithmetic How the operands are rounded, as for tile_product.
template <class T, int Rows = 128, int Columns = max_product_columns<T>, class Arithmetic = T>
class main_loop {
  static_assert(Rows == 64 || Rows == 128, "heddle::block::main_loop: Rows must be 64 or 128");
  static constexpr int consumers = Rows / 64;

 public:
  using product = tile_product<T, Columns, Arithmetic>;  ///< What each consumer runs for each step of the depth.
  using sums = typename product::sums;                   ///< The accumulator that tile::multiply() returns.
  using a_tile = typename product::a_tile;  ///< One step of a consumer's 64 rows of A, as the hooks see it.
  static constexpr int rows = Rows;         ///< The height of a block's tile.
  /// The size of a block: the consumers and the producer.
  static constexpr int threads = (consumers + 1) * detail::warpgroup_size;

 private:
  using a_stage = shared_tile<T, Rows>;
  using b_stage = typename product::b_tile;
  using a_ring = pipeline<a_stage>;
  using b_ring = pipeline<b_stage>;

  /// The body's extra bytes follow it, and then the stages of A and of B.
  struct storage {
    typename a_ring::storage a;
    typename b_ring::storage b;
    store_staging staging[4 * consumers];
  };

 public:
  /// The operands, and how the loop will go over them. It is made on the host, for one GPU, and can be launched many
  /// times.
  struct plan : loop_plan {
    /// Chooses the stages, the grid and the clusters. Each operand is a tile_source, or a view of rank 2. It throws
    /// heddle::error if their depths or batches differ, or if the extra bytes leave no room for the tiles.
    __forceinline__ plan(const gpu& on, const tile_source<T>& a, const tile_source<T>& b,
                         const loop_options& options = {})
        : a(a), b(b) {
      detail::gpu_context call(on, "main_loop");
      call.require(a.depth() == b.depth() && a.steps() == b.steps(), "A has depth ", a.depth(), " but B has depth ",
                   b.depth(), ", or only one of them is interleaved along it");
      call.require(a.batch() == b.batch(), "A has a batch of ", a.batch(), " but B has one of ", b.batch());
      if (call.admit({}, {})) {
        const int most = most_extra_bytes(call.device());
        call.require(0 <= options.extra_bytes && options.extra_bytes <= most, "extra_bytes is ", options.extra_bytes,
                     " but must be from 0 to ", most);
      }
      if (call.ok()) *this = plan(call.device(), a, b, options);
      detail::raise_if_failed(call.outcome());
    }

    /// @cond
    // For the library's own launchers; not part of the interface.
    HEDDLE_OUTLINE plan(const detail::device_state& device, const tile_source<T>& first, const tile_source<T>& second,
                        const loop_options& options = {})
        : a(first), b(second) {
      const bool copies_b = std::is_same_v<typename b_stage::element, T> || b.is_packed();
      a.enable_tma(device);
      if (copies_b) b.enable_tma(device);
      static_cast<loop_plan&>(*this) =
          outline(device, a.rows(), b.rows(), a.steps(), options, copies_b && b.has_tma(), a.batch());
    }

    [[nodiscard]] detail::grid grid() const {
      const std::size_t bytes =
          alignof(a_stage) + first_tile_byte + a_stages * sizeof(a_stage) + b_stages * sizeof(b_stage);
      return {blocks, threads, bytes, false, 1, schedule.cluster};
    }
    /// @endcond

    tile_source<T> a;  ///< The operand of [m, k].
    tile_source<T> b;  ///< The operand of [n, k].
  };

  /// @cond
  // For the library's own launchers; not part of the interface.

  /// What a plan would choose, for a caller whose operands depend on that.
  static loop_plan outline(const detail::device_state& device, index_t rows, index_t columns, int steps,
                           const loop_options& options, bool can_multicast, index_t batch = 1) {
    constexpr int products = b_stage::parts * (b_stage::parts + 1) / 2;
    constexpr int cycles =
        std::is_same_v<T, double> ? Rows * Columns / 8 : Rows * Columns * product::depth / 2048 * products;
    const detail::loop_shape shape{rows,
                                   columns,
                                   steps,
                                   Rows,
                                   Columns,
                                   sizeof(a_stage),
                                   sizeof(b_stage),
                                   other_bytes(options.extra_bytes),
                                   cycles,
                                   sizeof(typename product::real),
                                   sizeof(T) == 2,
                                   can_multicast,
                                   static_cast<int>(batch)};
    return detail::loop_planner(shape, device).plan(options);
  }

  /// The most that loop_options::extra_bytes can be on that GPU.
  static int most_extra_bytes(const detail::device_state& device) {
    return device.shared_bytes_per_block - int{sizeof(a_stage) + sizeof(b_stage) + sizeof(storage) + alignof(a_stage)};
  }
  /// @endcond

  /// The shared memory that loop_options::extra_bytes asked for, aligned to 16 bytes. What the block writes there
  /// before run() is visible to the body.
  static HEDDLE_DEVICE void* extra_storage() { return &shared_storage() + 1; }

  /// Enqueues `kernel(work, arguments...)` on the executor's stream, or throws heddle::error.
  template <class... Parameters, class... Arguments>
  static __forceinline__ void launch(const gpu& on, void (*kernel)(plan, Parameters...), const plan& work,
                                     const Arguments&... arguments) {
    detail::gpu_context call(on, "main_loop");
    if (call.admit({}, {})) call.launch(kernel, work.grid(), work, arguments...);
    detail::raise_if_failed(call.outcome());
  }

  /// A consumer warpgroup's 64 rows of one tile, which the body receives. The warpgroup's threads call each member
  /// together. A *run* is a sequence of adjacent tiles with the same rows, which one warpgroup takes in order.
  class tile {
   public:
    /// The row of the result at which these sums start. It always exists, but later ones may not.
    [[nodiscard]] HEDDLE_DEVICE index_t first_row() const { return first_row_; }
    /// The column of the result at which these sums start.
    [[nodiscard]] HEDDLE_DEVICE index_t first_column() const { return index_t{column_tile_} * Columns; }
    /// Whether this is the first tile of a run. If not, the warpgroup's previous tile had the same rows.
    [[nodiscard]] HEDDLE_DEVICE bool has_new_rows() const { return column_tile_ == job_.first_column_tile; }
    /// Whether this is the last tile of a run.
    [[nodiscard]] HEDDLE_DEVICE bool ends_run() const { return column_tile_ + 1 == job_.end_column_tile; }
    /// Which of the `schedule.runs()` runs that cover these rows the tile belongs to.
    [[nodiscard]] HEDDLE_DEVICE int run() const { return job_.first_column_tile / plan_.schedule.run; }
    /// Which of the `schedule.splits` parts of the depth these sums cover. It is 0 without loop_options::may_split.
    [[nodiscard]] HEDDLE_DEVICE int split() const { return job_.split; }

    /// Which entry of the operands' batch it belongs to.
    [[nodiscard]] HEDDLE_DEVICE int entry() const { return job_.entry; }

    /// Shows the body its rows of A before they are multiplied. With loop_options::scans, the body must call this for
    /// every tile, before multiply(). In the first tile of a run it calls `visit(const a_tile&, step)` for each step of
    /// the depth, and returns true. In other tiles, or without that option, it only returns false.
    template <class Visit>
    HEDDLE_DEVICE bool scan(const Visit& visit) {
      if (!plan_.scans || !has_new_rows()) return false;
      auto at = a_at_;
#pragma unroll 1
      for (int step = job_.first_step; step < job_.end_step; ++step, at = a_.next(at)) {
        visit(static_cast<const a_tile&>(a_.wait(at, false).panel(warpgroup_)), step);
        if (!plan_.keeps_a) a_.release(at);
      }
      if (!plan_.keeps_a) a_at_ = at;
      return true;
    }

    /// Returns the tile's sums, and calls two hooks on the way. Sums in columns past B's last row may be anything.
    ///
    /// `prepare(a_tile&, step)` sees a step of A each time that it has been loaded, before it is multiplied. If A stays
    /// in shared memory, that is only in the first tile of a run. It may rewrite the step, and returns whether it did,
    /// which must be the same in all of the warpgroup.
    ///
    /// `meanwhile()` runs while the last products do, which hides the latency of its loads.
    template <class Prepare, class Meanwhile>
    HEDDLE_DEVICE sums multiply(const Prepare& prepare, const Meanwhile& meanwhile) {
      const product_layout layout{plan_.a.is_transposed(), plan_.b.is_transposed(),
                                  column_tile_ + 1 < plan_.schedule.column_tiles ? Columns : plan_.last_columns};
      const bool is_fresh = !plan_.keeps_a || has_new_rows();
      // Only an asynchronous product reads A as the tensor cores do.
      const bool fences = (product::is_asynchronous && is_fresh && !a_.uses_tma()) || (is_b_fresh_ && !b_.uses_tma());
      const int last_step_of_turn = take_turn();
      sums result;
      places at{a_at_, b_at_};
      places last = at;
#pragma unroll 1
      for (int step = job_.first_step; step < job_.end_step; ++step) {
        a_tile& a = a_.wait(at.a, false).panel(warpgroup_);
        const bool has_changed = is_fresh && prepare(a, step);
        const b_stage& b = b_.wait(at.b, false);
        if (fences || (product::is_asynchronous && has_changed)) product::publish();
        if (has_changed) detail::sync_warpgroup(warpgroup_);
        product::start(result, a, b, layout);
        if (step == last_step_of_turn) detail::ping_pong_arrive(warpgroup_);
        product::finish_earlier();
        if (!product::is_asynchronous || step > job_.first_step) release(product::is_asynchronous ? last : at);
        last = at;
        at = next(at);
      }
      meanwhile();
      product::finish(result);
      if (product::is_asynchronous && job_.first_step < job_.end_step) release(last);
      leave_tile(at);
      return result;
    }

    /// Returns the tile's sums. Those in columns past B's last row may be anything.
    HEDDLE_DEVICE sums multiply() {
      return multiply([](a_tile& /*a*/, int /*step*/) { return false; }, [] {});
    }

    /// The calling warp's staging, with which global_rows and global_columns can read or write any other place.
    [[nodiscard]] HEDDLE_DEVICE store_staging& staging() const { return staging_; }

    /// Rounds sums to the view's type, and writes this tile's part of a view of [m, n], with any strides and alignment.
    template <class View>
    HEDDLE_DEVICE void store(const sums& values, const View& view) const {
      global_rows(view, first_row()).store(staging_, values, first_column());
    }

   private:
    friend main_loop;

    struct places {
      typename a_ring::position a;
      typename b_ring::position b;
    };

    HEDDLE_DEVICE tile(const plan& work, const a_ring& a, const b_ring& b, store_staging& staging, int warpgroup)
        : plan_(work), a_(a), b_(b), staging_(staging), warpgroup_(warpgroup) {}

    [[nodiscard]] HEDDLE_DEVICE bool is_done_with_a() const { return !plan_.keeps_a || ends_run(); }
    [[nodiscard]] HEDDLE_DEVICE places next(const places& at) const { return {a_.next(at.a), b_.next(at.b)}; }

    HEDDLE_DEVICE void release(const places& at) const {
      if (is_done_with_a()) a_.release(at.a);
      if (!plan_.keeps_b) b_.release(at.b);
    }

    HEDDLE_DEVICE void leave_tile(const places& end) {
      if (is_done_with_a()) a_at_ = end.a;
      b_at_ = end.b;
    }

    /// Returns the step after which the other warpgroup may start, or -1 if they take no turns.
    [[nodiscard]] HEDDLE_DEVICE int take_turn() const {
      if (plan_.lead == 0) return -1;
      detail::ping_pong_wait(warpgroup_);
      return detail::smaller(job_.first_step + plan_.lead, job_.end_step) - 1;
    }

    /// Keeps the pipelines moving, for a warpgroup whose rows lie past the end.
    HEDDLE_DEVICE void skip() {
      scan([](const a_tile& /*a*/, int /*step*/) {});
      if (take_turn() >= 0) detail::ping_pong_arrive(warpgroup_);
      places at{a_at_, b_at_};
#pragma unroll 1
      for (int step = job_.first_step; step < job_.end_step; ++step, at = next(at)) {
        static_cast<void>(a_.wait(at.a, false));
        static_cast<void>(b_.wait(at.b, false));
        release(at);
      }
      leave_tile(at);
    }

    template <class Body>
    HEDDLE_DEVICE void consume(const Body& body) {
      const tile_schedule& schedule = plan_.schedule;
      if (plan_.lead > 0 && warpgroup_ == 1) detail::ping_pong_arrive(1);
#pragma unroll 1
      for (unsigned index = schedule.first_job(); index < schedule.jobs(); index = schedule.next_job(index)) {
        job_ = schedule[index];
        first_row_ = index_t{job_.row_tile} * Rows + 64 * warpgroup_;
        if (plan_.keeps_b) b_at_ = {};
        is_b_fresh_ = !plan_.keeps_b || index == schedule.first_job();
#pragma unroll 1
        for (column_tile_ = job_.first_column_tile; column_tile_ < job_.end_column_tile; ++column_tile_) {
          if (first_row() < plan_.a.rows()) {
            body(*this);
          } else {
            skip();
          }
        }
      }
      if (plan_.lead > 0 && warpgroup_ == 0) detail::ping_pong_wait(0);
    }

    const plan& plan_;
    a_ring a_;
    b_ring b_;
    store_staging& staging_;
    int warpgroup_;
    tile_schedule::job job_ = {};
    index_t first_row_ = 0;
    int column_tile_ = 0;
    bool is_b_fresh_ = true;
    typename a_ring::position a_at_;
    typename b_ring::position b_at_;
  };

  /// Runs the loop. All the block's threads call, as the last thing that the kernel does. Each consumer warpgroup then
  /// calls `body(tile&)` for each of its tiles. The body calls `multiply` exactly once, and has no barrier beyond its
  /// warpgroup.
  template <class Body>
  static HEDDLE_DEVICE void run(const plan& work, const Body& body) {
    storage& shared = shared_storage();
    auto* const a_stages = reinterpret_cast<a_stage*>(reinterpret_cast<char*>(&shared) + work.first_tile_byte);
    const a_ring a(shared.a, a_stages, work.a_stages, work.a);
    const b_ring b(shared.b, reinterpret_cast<b_stage*>(a_stages + work.a_stages), work.b_stages, work.b,
                   work.schedule.cluster > 1);
    if (detail::thread_id() == 0) a.initialize(4 * consumers);
    if (detail::thread_id() == detail::warp_size) b.initialize(4 * consumers);
    __syncthreads();
    if (b.multicasts()) detail::sync_cluster();

    // The shuffle tells the compiler that this is uniform.
    const int warp = warp::permute(detail::thread_id() / detail::warp_size, 0);
    if (warp >= 4 * consumers) {
      if constexpr (consumers > 1) detail::lower_registers<producer_registers>();
      if (a.uses_tma() && b.uses_tma()) {
        produce_by_tma(work, a, b, warp % 4);
      } else {
        produce(work, a, b, warp % 4);
      }
    } else {
      if constexpr (consumers > 1) detail::raise_registers<consumer_registers>();
      tile(work, a, b, shared.staging[warp], warp / 4).consume(body);
    }
  }

 private:
  static constexpr int producer_registers = 72;
  static constexpr int consumer_registers = 216;
  static constexpr int prefetch_steps = 2;

  static constexpr int other_bytes(int extra) {
    return detail::round_up<int>(sizeof(storage) + extra, alignof(a_stage)) + alignof(a_stage);
  }

  static HEDDLE_DEVICE storage& shared_storage() { return reinterpret_cast<storage&>(dynamic_storage<a_stage>()); }

  /// Calls load_a(tile_index, job's index) and load_b(tile_index) in the order that the consumers need them.
  template <class LoadA, class LoadB>
  static HEDDLE_DEVICE void for_each_load(const plan& work, const LoadA& load_a, const LoadB& load_b) {
    const tile_schedule& schedule = work.schedule;
#pragma unroll 1
    for (unsigned index = schedule.first_job(); index < schedule.jobs(); index = schedule.next_job(index)) {
      const tile_schedule::job job = schedule[index];
      const bool needs_b = !work.keeps_b || index == schedule.first_job();
      // A pass before the first tile brings A alone, for a scan or to be kept.
      const int first_pass = job.first_column_tile - int{work.scans || work.keeps_a};
#pragma unroll 1
      for (int pass = first_pass; pass < (needs_b ? job.end_column_tile : job.first_column_tile); ++pass) {
#pragma unroll 1
        for (int step = job.first_step; step < job.end_step; ++step) {
          if (pass < job.first_column_tile || !work.keeps_a) load_a(tile_index{job.row_tile, step, job.entry}, index);
          if (pass >= job.first_column_tile) load_b(tile_index{pass, step, job.entry});
        }
      }
    }
  }

  /// A thread for each operand, in a loop of its own: one thread's instructions for both take longer than a step.
  static HEDDLE_DEVICE void produce_by_tma(const plan& work, const a_ring& a, const b_ring& b, int warp) {
    if (warp > 1 || !detail::elect_one()) return;
    const auto loader = [](const auto& ring, auto& at, const tile_source<T>& source) {
      return [&](const tile_index& which, auto... /*job*/) {
        ring.fill_by_tma(at, source, which);
        at = ring.next(at);
      };
    };
    const auto skip = [](auto... /*load*/) {};
    typename a_ring::position a_at;
    typename b_ring::position b_at;
    if (warp == 0) {
      for_each_load(work, loader(a, a_at, work.a), skip);
    } else {
      for_each_load(work, skip, loader(b, b_at, work.b));
      b.drain(b_at);
    }
  }

  static HEDDLE_DEVICE void produce(const plan& work, const a_ring& a, const b_ring& b, int warp) {
    typename a_ring::position a_at;
    typename b_ring::position b_at;
    const auto load_a = [&](const tile_index& which, unsigned job) {
      if (work.keeps_a) {
        const auto later = work.schedule[detail::smaller(work.schedule.next_job(job), work.schedule.jobs() - 1)];
        a.prefetch(work.a, {later.row_tile, which.step, later.entry});
      } else {
        a.prefetch(work.a, {which.row_tile, which.step + prefetch_steps, which.entry});
      }
      a.fill(a_at, work.a, which);
      a_at = a.next(a_at);
    };
    const auto load_b = [&](const tile_index& which) {
      b.prefetch(work.b, {which.row_tile, which.step + prefetch_steps, which.entry});
      b.fill(b_at, work.b, which);
      b_at = b.next(b_at);
    };
    for_each_load(work, load_a, load_b);
    thread::wait_for_copies();
    if (warp == 0) b.drain(b_at);
  }
};

}  // namespace heddle::block
