#pragma once

#include <cstdint>
#include <utility>

#include <heddle/detail/common/sort.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/csr_format/launch.cuh>
#include <heddle/detail/scatter_add/problem.cuh>
#include <heddle/detail/scatter_add/rank_sort.cuh>
#include <heddle/detail/scatter_add/sample_sort.cuh>
#include <heddle/detail/sparse/launch.cuh>

// A scatter's terms, sorted by target, as the rows of a graph.

namespace heddle::detail {

using scatter_key = std::uint32_t;

/// Which target each row of the sorted terms goes to. Where targets far outnumber the terms, a run of equal keys is the
/// row of its first term, and the other terms' rows are empty. Otherwise each target has a row.
struct run_targets {
  const scatter_key* keys;  ///< null if each target has a row
  index_t first;            ///< the target of key 0

  HEDDLE_HOST_DEVICE index_t operator[](index_t row) const { return first + (keys != nullptr ? keys[row] : row); }
};

/// Keys from `targets` on sort last, and belong to no row.
struct run_offset_step {
  const scatter_key* keys;
  index_t count, targets;
  bool is_by_term;
  int* offsets;

  HEDDLE_HOST_DEVICE void operator()(index_t row) const {
    constexpr index_t nearby = 32;
    index_t bound = row;
    if (is_by_term) {
      const index_t key = row < count ? keys[row] : targets;
      if (key < targets && (row == 0 || keys[row - 1] != key)) {
        offsets[row] = static_cast<int>(row);
        return;
      }
      bound = smaller(key + 1, targets);
      if (key < targets && (row + nearby >= count || keys[row + nearby] != key)) {
        offsets[row] = static_cast<int>(row + count_below(keys + row, smaller(nearby, count - row), bound));
        return;
      }
    }
    offsets[row] = static_cast<int>(count_below(keys, count, bound));
  }
};

struct sorted_runs {
  checked_rows<int> rows;
  run_targets targets;
  const int* values;
};

/// Terms in order of their keys, and as much room again.
template <class Value>
struct sorted_terms {
  const scatter_key* keys;
  const Value* values;
  scatter_key* spare_keys;
  Value* spare_values;
};

/// Calls make_step(keys, values) for a step that gives each of `count` terms its key, of at most `max_key`, and its
/// value. It then sorts them, and calls use(sorted_terms).
template <class Value, class MakeStep, class Use>
static void with_sorted_terms(gpu_context& call, index_t count, index_t max_key, MakeStep make_step, Use use) {
  const auto keys = call.scratch<scatter_key>(2 * count);
  const auto values = call.scratch<Value>(2 * count);
  if (!call.ok()) return;
  for_each_index(call, count, make_step(keys.get(), values.get()));
  std::pair<const scatter_key*, const Value*> sorted{keys.get() + count, values.get() + count};
  if (!try_rank_sort(call, keys.get(), values.get(), count) &&
      !try_sample_sort(call, keys.get(), values.get(), count)) {
    sorted = sort_pairs(call, keys.get(), values.get(), count, static_cast<scatter_key>(max_key));
  }
  const index_t spare = sorted.first == keys.get() ? count : 0;
  use(sorted_terms<Value>{sorted.first, sorted.second, keys.get() + spare, values.get() + spare});
}

/// The same for keys of at most `targets`, whose values are the terms' numbers. It calls use(sorted_runs).
template <class MakeStep, class Use>
static void with_sorted_runs(gpu_context& call, index_t count, index_t first_target, index_t targets,
                             MakeStep make_step, Use use) {
  const bool is_by_term = targets > count / 2;
  const index_t rows = is_by_term ? count : targets;
  const auto offsets = call.scratch<int>(rows + 1);
  with_sorted_terms<int>(call, count, targets, make_step, [&](const sorted_terms<int>& sorted) {
    for_each_index(call, rows + 1, run_offset_step{sorted.keys, count, targets, is_by_term, offsets.get()});
    use(sorted_runs{{{offsets.get(), rows + 1}, count, call.faults(reporter::scatter_add)},
                    {is_by_term ? sorted.keys : nullptr, first_target},
                    sorted.values});
  });
}

/// Calls visit(first term, terms, first target, targets) for parts of a scatter whose positions fit 32 bits.
template <class Visit>
void for_each_window(index_t terms, index_t targets, Visit visit) {
  constexpr index_t most_terms = index_t{1} << 30;
  constexpr index_t most_targets = UINT32_MAX;
  for (index_t term = 0; term < terms; term += most_terms) {
    // With no targets there is still bad data to report.
    for (index_t target = 0; target < larger<index_t>(targets, 1); target += most_targets) {
      visit(term, smaller(most_terms, terms - term), target, smaller(most_targets, targets - target));
    }
  }
}

/// Adds each run's length to its target's count.
template <class Count>
struct count_runs_step {
  checked_rows<int> rows;
  run_targets targets;
  line_elements<Count> counts;

  HEDDLE_HOST_DEVICE void operator()(index_t row) const {
    const int length = rows.offsets[row + 1] - rows.offsets[row];
    if (length > 0) add_count(counts[targets[row]], length);
  }
};

template <class Counts>
static void count_runs([[maybe_unused]] gpu_context& call, [[maybe_unused]] const sorted_runs& runs,
                       [[maybe_unused]] const Counts& counts) {
  if constexpr (!is_absent<Counts>) {
    for_each_index(call, runs.rows.size(), count_runs_step<typename Counts::element>{runs.rows, runs.targets, counts});
  }
}

}  // namespace heddle::detail
