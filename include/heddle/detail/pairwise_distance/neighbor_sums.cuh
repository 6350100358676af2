#pragma once

#include <heddle/detail/pairwise_distance/neighbor_terms.cuh>

// A gradient as the sums of lists of terms. A thread takes a run of one point's coordinates, and adjacent threads take
// adjacent runs. So that no thread is left with a long list, the terms of all lists are cut into aligned chunks, those
// into larger ones, and so on, as in a segment tree. A launch for each level sums the chunks that lie within one list.
// The last launch then covers each list with the largest chunks that fit.

namespace heddle::detail {

template <class T>
struct alignas(packet_bytes) run_sums {
  accumulator_t<T> values[run_width<T>];
};

/// The levels of chunks for one gradient.
struct chunk_tree {
  static constexpr int fan_bits = 6;  ///< a chunk above the first level is 2^fan_bits of the level below

  /// A list that is longer than expected, as when a row repeats an index, only takes more time.
  chunk_tree(index_t terms, index_t longest_list, index_t runs) : terms(static_cast<unsigned>(terms)), runs(runs) {
    constexpr int max_first_bits = 10;                    // bounds the rounding of a running sum
    constexpr index_t enough_threads = index_t{1} << 21;  // more would only take more scratch
    while (first_bits < max_first_bits && (terms >> first_bits) * runs > enough_threads) ++first_bits;
    while (longest_list > index_t{2} << bits(levels)) ++levels;
  }

  /// A chunk of that level has 2^bits terms.
  [[nodiscard]] HEDDLE_HOST_DEVICE int bits(int level) const { return first_bits + level * fan_bits; }
  /// The threads of a level, and the sums that it keeps.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size(int level) const { return (terms >> bits(level)) * runs; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size_below(int level) const {
    index_t total = 0;
    HEDDLE_NO_UNROLL
    for (int below = 0; below < level; ++below) total += size(below);
    return total;
  }

  unsigned terms;
  index_t runs;  ///< of a point
  int first_bits = 5;
  int levels = 0;
};

/// The positions at the two ends of a range, which chunks leave uncovered.
struct range_ends {
  unsigned first, head, gap, size;

  HEDDLE_HOST_DEVICE unsigned operator[](unsigned at) const { return first + at + (at < head ? 0 : gap); }
};

struct term_range {
  unsigned first, last;

  /// Becomes the range of the aligned chunks of 2^bits that it holds, or of none, and returns the rest.
  HEDDLE_HOST_DEVICE range_ends coarsen(int bits, bool has_chunks) {
    const unsigned low = (first + (1U << bits) - 1) >> bits;
    const unsigned high = has_chunks ? larger(last >> bits, low) : low;
    const unsigned gap = (high - low) << bits;
    const range_ends ends{first, (low << bits) - first, gap, last - first - gap};
    *this = {low, high};
    return ends;
  }
};

/// A step on each run of each chunk of a level or, above the last level, of each list.
template <class Pairs>
struct sum_neighbor_terms {
  using element = typename Pairs::element;
  using real = typename Pairs::real;
  using term = neighbor_term_t<Pairs>;
  static constexpr int width = run_width<element>;

  Pairs pairs;  ///< p is the set whose gradient this is
  term_lists<term> lists;
  matrix_set<element> gradient;
  chunk_tree tree;
  run_sums<element>* parts;  ///< [levels, chunks, runs]
  divisor by_runs{tree.runs};
  bool is_p_aligned = pairs.p.rows_align_to(width);
  bool is_q_aligned = pairs.q.rows_align_to(width);
  bool is_gradient_aligned = gradient.rows_align_to(width);
  int level = 0;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const auto [item, run] = by_runs.divide(at);
    const bool is_chunk = level < tree.levels;
    index_t list = item;
    term_range range{};
    if (is_chunk) {
      range = {static_cast<unsigned>(item << tree.bits(level)), static_cast<unsigned>((item + 1) << tree.bits(level))};
      list = lists.owner(range.first);
      if (list != lists.owner(range.last - 1)) return;
    }
    const auto [b, i] = lists.by_set.divide(list);
    if (i == gradient.first.rows) return;
    if (!is_chunk) range = {lists.start(list), lists.start(list + 1)};

    const index_t k = run * width;
    const int used = count_before(gradient.first.columns, k, width);
    run_sums<element> sums{};
    add_terms(range.coarsen(tree.first_bits, level > 0), b, i, k, used, sums);
    HEDDLE_NO_UNROLL
    for (int below = 0; range.first < range.last; ++below) {
      add_parts(range.coarsen(chunk_tree::fan_bits, below + 1 < level), parts + tree.size_below(below) + run, sums);
    }

    if (is_chunk) {
      parts[tree.size_below(level) + at] = sums;
    } else {
      coordinate_run<element> rounded;
      HEDDLE_UNROLL
      for (int e = 0; e < width; ++e) rounded.set(e, convert<element>(sums.values[e]));
      rounded.store_some(&gradient[b](i, k), gradient.first.column_stride, used, is_gradient_aligned);
    }
  }

 private:
  using run_type = coordinate_run<element>;
  using metric = typename Pairs::metric_type;
  /// Terms whose loads are in flight together. Long slopes hide the latency without that.
  static constexpr int batch = is_one_of<metric, triclinic_box, minkowski> ? 1 : 4;

  HEDDLE_HOST_DEVICE void add_terms(const range_ends& ends, index_t b, index_t i, index_t k, int used,
                                    run_sums<element>& sums) const {
    const auto count = static_cast<int>(pairs.q.first.rows);
    if (ends.size == 0 || count == 0) return;
    const run_type own = run_type::load_some(&pairs.p[b](i, k), pairs.p.first.column_stride, used, is_p_aligned);
    const matrix<const element> others = pairs.q[b].from(0, k);
    HEDDLE_NO_UNROLL
    for (unsigned next = 0; next < ends.size; next += batch) {
      // Terms that do not count load a point all the same, so that no branch lies between the loads.
      term terms[batch];
      const element* from[batch];
      run_type points[batch];
      HEDDLE_UNROLL
      for (int u = 0; u < batch; ++u) {
        terms[u] = lists.terms[ends[smaller(next + u, ends.size - 1)]];
        from[u] = &others(smaller(terms[u].other, count - 1), 0);
      }
      if (is_q_aligned && used == width) {
        HEDDLE_UNROLL
        for (int u = 0; u < batch; ++u) points[u] = run_type::load(from[u]);
      } else {
        HEDDLE_UNROLL
        for (int u = 0; u < batch; ++u) points[u] = run_type::load_some(from[u], others.column_stride, used, false);
      }
      HEDDLE_UNROLL
      for (int u = 0; u < batch; ++u) {
        if (next + u < ends.size && terms[u].other < count) add_term(terms[u], own, points[u], sums);
      }
    }
  }

  HEDDLE_HOST_DEVICE void add_term(const term& pair, const run_type& own, const run_type& other,
                                   run_sums<element>& sums) const {
    HEDDLE_UNROLL
    for (int first = 0; first < (is_3d_metric<metric> ? slope_run : width); first += slope_run) {
      real p[slope_run];
      real q[slope_run];
      HEDDLE_UNROLL
      for (int e = 0; e < slope_run; ++e) {
        p[e] = convert<real>(own[first + e]);
        q[e] = convert<real>(other[first + e]);
      }
      add_slopes(pairs.metric, pair.factors(), p, q, sums.values + first);
    }
  }

  HEDDLE_HOST_DEVICE void add_parts(const range_ends& ends, const run_sums<element>* first,
                                    run_sums<element>& sums) const {
    constexpr int together = 4;
    HEDDLE_NO_UNROLL
    for (unsigned next = 0; next < ends.size; next += together) {
      run_sums<element> loaded[together];
      HEDDLE_UNROLL
      for (int u = 0; u < together; ++u) loaded[u] = first[ends[smaller(next + u, ends.size - 1)] * tree.runs];
      HEDDLE_UNROLL
      for (int u = 0; u < together; ++u) {
        HEDDLE_UNROLL
        for (int e = 0; e < width; ++e) sums.values[e] += next + u < ends.size ? loaded[u].values[e] : 0;
      }
    }
  }
};

/// Writes the gradient of pairs.p, with either executor's context. `parts` has room for the sums of the tree's levels.
template <class Context, class Pairs, class T>
static void sum_term_lists(Context& call, const Pairs& pairs, const term_lists<neighbor_term_t<Pairs>>& lists,
                           const chunk_tree& tree, run_sums<T>* parts, const matrix_set<T>& gradient) {
  sum_neighbor_terms<Pairs> step{pairs, lists, gradient, tree, parts};
  for (; step.level <= tree.levels; ++step.level) {
    for_each_index(call, step.level < tree.levels ? tree.size(step.level) : lists.count * tree.runs, step);
  }
}

}  // namespace heddle::detail
