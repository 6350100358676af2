#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/pairwise_distance/single_pairs.cuh>
#include <heddle/detail/pairwise_distance/strips.cuh>
#include <heddle/warp/top_k.cuh>

// The part of nearest_neighbors that all its kernels share. Lists always keep the least, so for the greatest they hold
// negated values.

namespace heddle::detail {

/// Where the lists of a band's rows go. A row's `i` counts from the band's first.
template <class Real, class D, class Index>
struct neighbor_lists {
  using partial = warp::candidate<Real>;

  row_set<D> distances;
  row_set<Index> indices;
  Real sign;
  index_t n;
  index_t first_row = 0, rows = n;
  index_t spans = 1;
  index_t span_columns = 0;     ///< a list's indices count from this times its span
  partial* partials = nullptr;  ///< [sets, rows, spans, count], if there are several spans

  [[nodiscard]] HEDDLE_HOST_DEVICE int count() const { return static_cast<int>(distances.columns); }

  [[nodiscard]] index_t partials_for(index_t height, index_t parts) const {
    return parts > 1 ? distances.rows.size / n * height * parts * count() : 0;
  }

  [[nodiscard]] neighbor_lists band(index_t first, index_t height, const strip_plan& plan, partial* memory) const {
    return {distances, indices, sign, n, first, height, plan.spans, plan.span_columns, memory};
  }

  /// The lanes of a finished list call.
  template <class Local>
  HEDDLE_DEVICE void write(index_t b, index_t i, index_t span, const warp::top_k<Real, Local>& list) const {
    if constexpr (std::is_same_v<Local, int>) {
      if (spans > 1) {
        partial* const to = partials + ((b * rows + i) * spans + span) * count();
        return list.for_each([&](int place, const partial& each) { to[place] = each; });
      }
    }
    list.for_each(row_writer(b, i));
  }

  /// A function of (place, candidate).
  [[nodiscard]] HEDDLE_DEVICE auto row_writer(index_t b, index_t i) const {
    return [this, near = distances[b * n + first_row + i], which = indices[b * n + first_row + i]](int place,
                                                                                                   const auto& each) {
      near[place] = convert<D>(sign * each.value);
      which[place] = each.is_empty() ? -1 : static_cast<Index>(each.index);
    };
  }
};

/// Calls visit(piece) for each piece below `count`, in the order of their reversed bits. Candidates that were sorted
/// then improve a list as seldom as shuffled ones. A warp's lanes call together, and some get pieces past their count.
template <class Visit>
HEDDLE_DEVICE void for_each_scrambled(int count, const Visit& visit) {
  const int zeros = __clz(larger(count - 1, 1));
  const unsigned end = count > 0 ? 1U << (32 - zeros) : 0;
#pragma unroll 1
  for (unsigned turn = 0; any_lane(turn < end); ++turn) {
    const int piece = turn < end ? static_cast<int>(__brev(turn) >> zeros) : count;
    if (any_lane(piece < count)) visit(piece);
  }
}

/// A span of a row, for a group of lanes. Groups past the last job have no columns.
struct selection_job : strip_plan::place {
  int lane, lanes;
  bool exists;
};

/// Offers a list value(at) for `size` places, as make(at, value).
template <class Real, class Index, class Job, class Value, class Make>
HEDDLE_DEVICE void offer_all(warp::top_k<Real, Index>& list, const Job& job, int size, const Value& value,
                             const Make& make) {
  constexpr int at_once = 8;
  for_each_scrambled(ceil_div(size, at_once * job.lanes), [&](int piece) {
    const int first = piece * at_once * job.lanes + job.lane;
    Real own[at_once];
#pragma unroll
    for (int n = 0; n < at_once; ++n) {
      own[n] = first + n * job.lanes < size ? value(first + n * job.lanes) : not_a_number<Real>;
    }
    list.offer(own, [&](int n, Real least) { return make(first + n * job.lanes, least); });
  });
}

inline constexpr int selection_threads = 128;

/// The Source has an `index` type, the `blocks` that leave it its registers, and feed(list, job), which returns whether
/// the list is to be written.
template <class Source, class Real, class D, class Index>
static __global__ void __launch_bounds__(selection_threads, min_blocks_per_sm(Source::blocks))
    select_kernel(const __grid_constant__ Source source, const __grid_constant__ neighbor_lists<Real, D, Index> lists,
                  const __grid_constant__ strip_plan plan, lane_jobs jobs) {
  using top = warp::top_k<Real, typename Source::index>;
  wait_for_previous_kernel();
  launch_dependents();
  if (!source.is_needed()) return;
  auto* const buffers = &block::dynamic_storage<typename top::item>();
  // A grid that may have nothing to do is small, and loops.
#pragma unroll 1
  for (index_t first = 0; (first + blockIdx.x) * blockDim.x < jobs.count * jobs.lanes; first += gridDim.x) {
    index_t own = jobs.own(first);
    selection_job job{plan[smaller(own, jobs.count - 1)], jobs.lane(), jobs.lanes, own < jobs.count};
    if (!job.exists) job.columns = {};
    top list(lists.count(), {jobs.lanes}, buffers + thread_id() / warp_size * top::buffer_size(lists.count()));
    const bool is_whole = source.feed(list, job);
    list.finish();
    own = jobs.own(opaque_add(first, 0));  // once more, which frees its registers in between
    if (own >= jobs.count || !is_whole) continue;
    const strip_plan::place at = plan[own];
    lists.write(at.b, at.i, at.span, list);
  }
}

/// Blocks with the shared memory that their warps' lists of type Top need.
template <class Top>
grid selection_grid(const lane_jobs& jobs, int count) {
  constexpr std::size_t max_bytes = 32768;
  const std::size_t warp_bytes = Top::buffer_size(count) * sizeof(typename Top::item);
  int threads = selection_threads;
  while (threads / warp_size * warp_bytes > max_bytes) threads /= 2;
  return {jobs.blocks(threads), threads, threads / warp_size * warp_bytes};
}

/// `lanes` is the size of group that suits the source; a list may need more.
template <class Source, class Real, class D, class Index>
static void select_neighbors(gpu_context& call, const Source& source, const neighbor_lists<Real, D, Index>& lists,
                             const strip_plan& plan, index_t lanes, index_t max_blocks = grid::max_blocks) {
  const lane_jobs jobs{plan.jobs, lanes_for(larger<index_t>(lanes, lists.count()))};
  grid size = selection_grid<warp::top_k<Real, typename Source::index>>(jobs, lists.count());
  size.blocks = smaller(size.blocks, max_blocks);
  call.launch(select_kernel<Source, Real, D, Index>, dependent(call, size), source, lists, plan, jobs);
}

/// The lists of a row's spans.
template <class Real>
struct partial_source {
  using index = index_t;
  static constexpr int blocks = 5;

  const warp::candidate<Real>* partials;
  index_t rows, span_columns;
  int spans, count;

  static HEDDLE_DEVICE bool is_needed() { return true; }

  HEDDLE_DEVICE bool feed(warp::top_k<Real, index>& list, const selection_job& job) const {
    const warp::candidate<Real>* const own = partials + (job.b * rows + job.i) * spans * count;
    // The first of each span come first.
    const auto place_of = [&](int at) { return at % spans * count + at / spans; };
    offer_all(
        list, job, job.exists ? spans * count : 0,
        [&](int at) {
          const warp::candidate<Real> each = own[place_of(at)];
          return each.is_empty() ? not_a_number<Real> : each.value;
        },
        [&](int at, Real value) {
          return warp::candidate<Real, index>{value, at % spans * span_columns + own[place_of(at)].index};
        });
    return true;
  }
};

template <class Real, class D, class Index>
static void merge_spans(gpu_context& call, const neighbor_lists<Real, D, Index>& lists) {
  if (lists.spans == 1) return;
  const partial_source<Real> source{lists.partials, lists.rows, lists.span_columns, static_cast<int>(lists.spans),
                                    lists.count()};
  const strip_plan whole_rows(lists.distances.rows.size / lists.n, lists.rows, 1, 1, 1, 1);
  select_neighbors(call, source, lists, whole_rows, lists.spans * lists.count() / 8);
}

/// Spans for `rows` rows of m columns, where a warp takes each. Longer ones leave less to merge.
inline strip_plan plan_selection(const device_state& device, index_t sets, index_t rows, index_t m, index_t count) {
  const auto balanced = static_cast<index_t>(std::sqrt(static_cast<double>(m) * static_cast<double>(count)));
  return {
      sets, rows, m, 1, 1, index_t{24} * device.multiprocessors, larger(balanced, larger<index_t>(8 * count, 2048))};
}

/// A band of stored distances.
template <class Real, class Filter>
struct band_source {
  using index = int;
  static constexpr int blocks = 5;

  matrix_set<Real> d;
  index_t first_row;
  Filter filter;
  Real sign;

  static HEDDLE_DEVICE bool is_needed() { return true; }

  HEDDLE_DEVICE bool feed(warp::top_k<Real>& list, const selection_job& job) const {
    const Real* const own = &d[job.b](job.i, job.columns.first);
    offer_all(
        list, job, static_cast<int>(job.columns.size()), [&](int at) { return sign * own[at]; },
        [&](int at, Real value) {
          const bool keeps = filter.keeps_on_device(job.b, first_row + job.i, job.columns.first + at);
          return keeps ? warp::candidate<Real>{value, at} : warp::candidate<Real>{};
        });
    return true;
  }
};

/// Every pair that counts, worked out on its own.
template <class Pairs, class Filter>
struct pair_source {
  using index = int;
  static constexpr int blocks = 5;
  using real = typename Pairs::real;

  pair_evaluator<Pairs> evaluate;
  Filter filter;
  real sign;

  static HEDDLE_DEVICE bool is_needed() { return true; }

  HEDDLE_DEVICE bool feed(warp::top_k<real>& list, const selection_job& job) const {
    const column_range range = filter.narrowed(job.columns, job.i, 1);
    for_each_scrambled(ceil_div(static_cast<int>(range.size()), job.lanes), [&](int piece) {
      const index_t j = range.first + piece * job.lanes + job.lane;
      const bool keeps = j < range.end && filter.keeps_on_device(job.b, job.i, j);
      list.offer({sign * evaluate(keeps, job.b, job.i, j), static_cast<int>(j - job.columns.first)});
    });
    return true;
  }
};

}  // namespace heddle::detail
