#pragma once

#include <heddle/detail/common/spare_memory.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/pairwise_distance/pair_sums.cuh>
#include <heddle/detail/pairwise_distance/strips.cuh>
#include <heddle/detail/pairwise_distance/tuning.cuh>

// The matrix of distances where a set has too few points to fill a tile. A group of lanes takes a small square of pairs
// straight from global memory, and its lanes share the dimensions. So do several groups, if those are many (split-K).

namespace heddle::detail {

inline constexpr int thin_threads = 256;

/// How the squares of pairs are dealt to groups of lanes.
struct thin_plan {
  /// `run` is the most terms that a lane may add up.
  thin_plan(const pair_costs& shape, index_t rows, index_t run)
      : side(smaller(rows, shape.m) > 2 ? 4 : 1), square_rows(ceil_div<index_t>(rows, side)) {
    const index_t square_columns = larger<index_t>(ceil_div<index_t>(shape.m, side), 1);
    const index_t squares = shape.sets * square_rows * square_columns;
    const index_t wanted_threads = index_t{shape.multiprocessors} * 4 * thin_threads;
    const index_t dimensions = larger<index_t>(shape.dimensions, 1);
    // Squares that share their points gain more from the cache, and others from longer reads.
    const bool shares_points = smaller(rows, shape.m) > 8;
    const index_t for_reads = shares_points ? smaller<index_t>(dimensions / 24, 8) : dimensions / (side > 1 ? 8 : 16);
    const index_t for_run = dimensions <= warp_size * run ? ceil_div(dimensions, run) : 1;
    const int lanes = lanes_for(larger(larger(for_reads, for_run), smaller(wanted_threads / squares, dimensions / 8)));
    const index_t for_work =
        dimensions > warp_size * run ? dimensions / ceil_div(wanted_threads, squares * lanes) : dimensions;
    chunk = smaller(round_up<index_t>(larger<index_t>(for_work, 1), 16 * lanes), lanes * run);
    chunks = ceil_div(dimensions, chunk);
    jobs = {squares * chunks, lanes};
    while (height_bits < 2 && square_rows % (2 << height_bits) == 0) ++height_bits;
    by_columns = divisor(square_columns);
    by_rows = divisor(square_rows >> height_bits);
    by_sets = divisor(shape.sets);
  }

  struct place {
    index_t b, i, j, chunk;
  };

  /// Adjacent jobs form a block of squares, which shares both its rows and its columns.
  HEDDLE_DEVICE place operator[](index_t job) const {
    const auto [strip, column] = by_columns.divide(job >> height_bits);
    const auto [entry, row] = by_rows.divide(strip);
    const auto [part, b] = by_sets.divide(entry);
    return {b, ((row << height_bits) + (job & ((1 << height_bits) - 1))) * side, column * side, part};
  }

  int side;
  int height_bits = 0;
  index_t square_rows, chunk = 0, chunks = 0;
  lane_jobs jobs = {};
  divisor by_columns, by_rows, by_sets;
};

template <class Pairs, class D, class Epilogue>
struct thin_problem {
  using T = typename Pairs::element;
  using real = typename Pairs::real;
  using sums = pair_sums<real, typename Pairs::metric_type>;

  Pairs pairs;
  matrix_set<D> d;
  Epilogue epilogue;
  bool reads_packets, writes_packets;
  index_t chunks;
  sums* partials;  ///< [chunks, sets, n, m], if there are several chunks

  [[nodiscard]] HEDDLE_DEVICE D output(index_t b, index_t i, index_t j, const sums& all) const {
    const real distance = all.finish(pairs.metric, [&] { return two_points<T>{pairs.p[b].row(i), pairs.q[b].row(j)}; });
    return convert<D>(call_on_device(epilogue, b, i, j, distance));
  }

  [[nodiscard]] HEDDLE_DEVICE sums& partial(index_t chunk, index_t b, index_t i, index_t j) const {
    return partials[((chunk * d.batch.size + b) * d.first.rows + i) * d.first.columns + j];
  }

  /// A team's step on each pair: adds up its chunks.
  HEDDLE_DEVICE void operator()(index_t at, const gpu_team& team) const {
    const index_t j = at % d.first.columns;
    const index_t i = at / d.first.columns % d.first.rows;
    const index_t b = at / d.first.columns / d.first.rows;
    double totals[sums::count] = {};
    team.for_each(chunks, [&](index_t chunk) {
      const sums part = partial(chunk, b, i, j);
      for (int s = 0; s < sums::count; ++s) totals[s] += part.sums[s];
    });
    team.teams.all_sum(totals);
    sums all;
    for (int s = 0; s < sums::count; ++s) all.sums[s] = static_cast<real>(totals[s]);
    if (team.is_leader()) d[b](i, j) = output(b, i, j, all);
  }
};

/// The sums of Side x Side pairs over one chunk of the dimensions. Points past the last repeat it.
template <class Pairs, int Side>
class pair_square {
  using T = typename Pairs::element;
  using real = typename Pairs::real;
  using sums = pair_sums<real, typename Pairs::metric_type>;

 public:
  /// All 32 lanes call, and each of a group's gets the sums.
  HEDDLE_DEVICE pair_square(const Pairs& pairs, const thin_plan& plan, const thin_plan::place& at, bool exists,
                            bool has_packets)
      : these_(pairs.p[at.b].from(at.i, at.chunk * plan.chunk)),
        those_(pairs.q[at.b].from(at.j, at.chunk * plan.chunk)),
        rows(count_before(these_.rows, 0, Side)),
        columns(count_before(those_.rows, 0, Side)),
        size_(exists ? count_before(these_.columns, 0, static_cast<int>(plan.chunk)) : 0),
        lane_(plan.jobs.lane()),
        lanes_(plan.jobs.lanes) {
    has_packets ? add<packet_size<T>>(pairs.metric) : add<1>(pairs.metric);
#pragma unroll 1
    for (int bit = lanes_ / 2; bit > 0; bit /= 2) {
      for_each_sum([&](int r, int c, int s, real& sum) {
        if ((r > 0 && !sums::depends_on_p(s)) || (c > 0 && !sums::depends_on_q(s))) return;
        sum += warp::permute(sum, lane_id() ^ bit);
      });
    }
    for_each_sum([&](int r, int c, int s, real& sum) {
      sum = own[sums::depends_on_p(s) ? r : 0][sums::depends_on_q(s) ? c : 0].sums[s];
    });
    if constexpr (sums::first_rescaled < sums::count) find_underflows();
  }

 private:
  matrix<const T> these_, those_;

 public:
  int rows, columns;
  sums own[Side][Side];

 private:
  template <class Visit>
  HEDDLE_DEVICE void for_each_sum(const Visit& visit) {
    for_each_cell<Side, Side>([&](int r, int c) {
#pragma unroll
      for (int s = 0; s < sums::count; ++s) visit(r, c, s, own[r][c].sums[s]);
    });
  }

  /// A coordinate, or a packet of them, of each point.
  template <int Wide>
  struct slice {
    thread::packet<T, Wide> p[Side], q[Side];
  };

  /// Loads run a few slices ahead of the sums, since the warps are too few to hide their latency.
  template <int Wide, class Metric>
  HEDDLE_DEVICE void add(const Metric& metric) {
    constexpr int for_square = (Wide > 1 ? 2 : 4) / (sizeof(T) > 4 ? 2 : 1);
    constexpr int for_pair = Wide > 1 ? 4 : 2 * for_square;
    constexpr int ahead = Side > 1 ? for_square : for_pair;
    const int step = lanes_ * Wide;
    const index_t p_step = step * (Wide > 1 ? 1 : these_.column_stride) * index_t{sizeof(T)};
    const index_t q_step = step * (Wide > 1 ? 1 : those_.column_stride) * index_t{sizeof(T)};
    std::uint64_t p_at[Side];
    std::uint64_t q_at[Side];
#pragma unroll
    for (int r = 0; r < Side; ++r) {
      p_at[r] = opaque(global_address(&these_(smaller(r, rows - 1), lane_ * Wide)));
      q_at[r] = opaque(global_address(&those_(smaller(r, columns - 1), lane_ * Wide)));
    }
    const auto load_next = [&](slice<Wide>& to) {
#pragma unroll
      for (int r = 0; r < Side; ++r) {
        to.p[r] = to.p[r].load(from_global_address<const T>(p_at[r]));
        to.q[r] = to.q[r].load(from_global_address<const T>(q_at[r]));
        p_at[r] = opaque(p_at[r] + p_step);
        q_at[r] = opaque(q_at[r] + q_step);
      }
    };
    int left = size_ - lane_ * Wide;
    slice<Wide> ring[ahead];
#pragma unroll
    for (int n = 0; n < ahead; ++n) {
      if (n * step < left) load_next(ring[n]);
    }
#pragma unroll 1
    while (left > 0) {
#pragma unroll
      for (int n = 0; n < ahead; ++n, left -= step) {
        if (left <= 0) break;
#pragma unroll
        for (int e = 0; e < Wide; ++e) {
          for_each_cell<Side, Side>([&](int r, int c) {
            own[r][c].add(metric, convert<real>(ring[n].p[r][e]), convert<real>(ring[n].q[c][e]));
          });
        }
        if (ahead * step < left) load_next(ring[n]);
      }
    }
  }

  /// Reads the points of each sum that is 0 again, to tell whether its terms only underflowed.
  HEDDLE_DEVICE void find_underflows() {
    using mask = std::conditional_t<(Side * Side * sums::count > 32), std::uint64_t, unsigned>;
    const auto bit_of = [](int r, int c, int s) { return mask{1} << ((s * Side + r) * Side + c); };
    real least = infinity<real>;
    for_each_sum([&](int /*r*/, int /*c*/, int s, real sum) {
      if (s >= sums::first_rescaled) least = std::fmin(least, sum);
    });
    if (!any_lane(least == 0 && size_ > 0)) return;
    mask zeros = 0;
    for_each_sum([&](int r, int c, int s, real sum) {
      if (s >= sums::first_rescaled && sum == 0 && r < rows && c < columns) zeros |= bit_of(r, c, s);
    });
    mask vanished = 0;
#pragma unroll 1
    for (; zeros != 0; zeros &= zeros - 1) {
      const int at = __ffsll(static_cast<long long>(zeros)) - 1;
      bool has_terms = false;
#pragma unroll 4
      for (int k = lane_; k < size_; k += lanes_) {
        has_terms |= sums::has_term(at / (Side * Side), convert<real>(these_(at / Side % Side, k)),
                                    convert<real>(those_(at % Side, k)));
      }
      if (has_terms) vanished |= mask{1} << at;
    }
    for (int bit = lanes_ / 2; bit > 0; bit /= 2) vanished |= warp::permute(vanished, lane_id() ^ bit);
    for_each_sum([&](int r, int c, int s, real& sum) {
      if ((vanished & bit_of(r, c, s)) != 0) sum = vanished_sum<real>;
    });
  }

  int size_, lane_, lanes_;
};

template <class Problem, int Side>
static __global__ void __launch_bounds__(thin_threads, min_blocks_per_sm(Side > 1 ? 2 : 3))
    thin_kernel(index_t first_block, const __grid_constant__ Problem problem, const __grid_constant__ thin_plan plan) {
  using D = std::remove_pointer_t<decltype(problem.d.first.data)>;
  wait_for_previous_kernel();
  launch_dependents();
  const index_t job = plan.jobs.own(first_block);
  thin_plan::place at = plan[smaller(job, plan.jobs.count - 1)];
  const bool exists = job < plan.jobs.count && at.i < problem.d.first.rows;  // the last band may be short
  if (!exists) at.i = 0;
  const pair_square<decltype(problem.pairs), Side> square(problem.pairs, plan, at, exists, problem.reads_packets);
  if (!exists) return;
  const matrix<D> to = problem.d[at.b].from(at.i, at.j);
  // The group's first lanes share out the rows.
#pragma unroll 1
  for (int row = plan.jobs.lane(); row < square.rows; row += plan.jobs.lanes) {
    thread::packet<D, Side> run;
#pragma unroll
    for (int c = 0; c < Side; ++c) {
      if (c >= square.columns) break;
      auto sums = square.own[0][c];
#pragma unroll
      for (int r = 1; r < Side; ++r) sums = row == r ? square.own[r][c] : sums;
      if (problem.chunks > 1) {
        problem.partial(at.chunk, at.b, at.i + row, at.j + c) = sums;
      } else {
        run.set(c, problem.output(at.b, at.i + row, at.j + c, sums));
      }
    }
    if (problem.chunks == 1) run.store_some(&to(row, 0), to.column_stride, square.columns, problem.writes_packets);
  }
}

/// Step (b, i, j), for a metric whose coordinates must be folded in order.
template <class Pairs, class D, class Epilogue>
struct store_pair {
  Pairs pairs;
  matrix_set<D> d;
  Epilogue epilogue;
  divisor by_columns, by_rows;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const auto [row, j] = by_columns.divide(at);
    const auto [b, i] = by_rows.divide(row);
    const auto distance = thread::distance<typename Pairs::real>(pairs.metric, pairs.p[b].row(i), pairs.q[b].row(j),
                                                                 pairs.p.first.columns);
    d[b](i, j) = convert<D>(call_on_device(epilogue, b, i, j, distance));
  }
};

/// The plan and the scratch for bands of up to `rows` rows. All bands share out the dimensions alike.
template <class Pairs>
struct planned_thin {
  using sums = pair_sums<typename Pairs::real, typename Pairs::metric_type>;

  planned_thin(spare_memory& memory, const pair_costs& shape, index_t rows)
      : plan(shape, rows, sums::max_run),
        partials(memory.take<sums>(has_pair_sums<typename Pairs::metric_type> && plan.chunks > 1
                                       ? plan.chunks * shape.sets * rows * shape.m
                                       : 0)) {}

  thin_plan plan;
  sums* partials;
};

template <class Pairs, class D, class Epilogue>
static void store_thin(gpu_context& call, const planned_thin<Pairs>& work, const Pairs& band, const matrix_set<D>& d,
                       const Epilogue& epilogue) {
  const index_t pairs = d.batch.size * d.first.rows * d.first.columns;
  if (pairs == 0) return;
  if constexpr (has_pair_sums<typename Pairs::metric_type>) {
    constexpr index_t chunks_per_lane = 16;
    using problem = thin_problem<Pairs, D, Epilogue>;
    const thin_plan& plan = work.plan;
    const problem all{band, d, epilogue, has_packets(band), d.rows_align_to(plan.side), plan.chunks, work.partials};
    call.launch_jobs(plan.side > 1 ? thin_kernel<problem, 4> : thin_kernel<problem, 1>,
                     dependent(call, {plan.jobs.blocks(thin_threads), thin_threads}), all, plan);
    if (plan.chunks > 1) for_each_team(call, pairs, step_teams(plan.chunks / chunks_per_lane, /*across=*/true), all);
  } else {
    for_each_index(call, pairs,
                   store_pair<Pairs, D, Epilogue>{band, d, epilogue, divisor(d.first.columns), divisor(d.first.rows)});
  }
}

}  // namespace heddle::detail
