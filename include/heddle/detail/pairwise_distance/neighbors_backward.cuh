#pragma once

#include <heddle/detail/pairwise_distance/bind.cuh>
#include <heddle/detail/pairwise_distance/neighbor_sums.cuh>

// The launcher of nearest_neighbors_backward, on both executors.

namespace heddle::detail {

/// Pairs and lists are numbered in 32 bits, which halves what the sort moves.
inline constexpr index_t max_neighbor_pairs = INT32_MAX;

/// The tuning table. Collecting takes one launch where sorting takes several, but its work grows with the points of q.
inline bool collects_terms(const neighbor_counts& counts) {
  constexpr index_t max_set_pairs = 256;
  constexpr index_t few_points = 32;
  constexpr index_t few_comparisons = index_t{1} << 23;
  const index_t set_pairs = counts.n * counts.k;
  return set_pairs <= max_set_pairs && (counts.m <= few_points || counts.q_lists() * set_pairs <= few_comparisons);
}

/// Makes the lists of q. `keys` has room for each pair if they are collected; otherwise it and `order` suit sort_pairs.
template <class Context, class Term>
static term_lists<Term> list_terms_of_q(Context& call, const term_transpose<Term>& to, unsigned* keys,
                                        unsigned* order) {
  const neighbor_counts& counts = to.counts;
  const unsigned* owners = keys;
  if (collects_terms(counts)) {
    for_each_index(call, counts.q_lists(), collect_terms<Term>{to, keys});
  } else {
    const auto sorted = sort_pairs(call, keys, order, counts.pairs(), static_cast<unsigned>(counts.q_lists() - 1));
    for_each_index(call, larger(counts.pairs(), counts.q_lists()),
                   list_sorted_terms<Term>{to, sorted.first, sorted.second});
    owners = sorted.first;
  }
  return {to.of_q, to.starts, owners, counts.q_lists(), 0, {}, counts.by_q_lists};
}

/// copy_as_unit_backward, but a point whose copy has no gradient gets 0. A point of zeros, which has no direction and
/// is therefore in no pair, would otherwise get NaN.
template <class T>
struct used_unit_backward {
  copy_as_unit_backward<T> step;

  template <class Team>
  HEDDLE_HOST_DEVICE void operator()(index_t at, const Team& team) const {
    const strided<T> to = point_at(step.of_points, at);
    const double used = team.sum(to.size, [&](index_t k) { return step.of_units[at * to.size + k] != 0 ? 1.0 : 0.0; });
    step(at, team);
    team.for_each(used == 0 ? to.size : 0, [&](index_t k) { to[k] = convert<T>(0.F); });
  }
};

/// A gradient that is not wanted has no elements, but one of the two has some.
template <class Context, class T, class Metric, class D, class Index>
static void run_nearest_neighbors_backward(Context& call, const pair_arguments<T, Metric>& in,
                                           const row_set<const D>& d, const row_set<const Index>& indices,
                                           const row_set<const D>& dd, const argument& dp, const argument& dq) {
  with_point_pairs(call, in, [&](const auto& pairs) {
    using pairs_type = std::decay_t<decltype(pairs)>;
    using element = typename pairs_type::element;
    using term = neighbor_term_t<pairs_type>;
    constexpr bool has_units = is_one_of<Metric, cosine, correlation>;
    const neighbor_counts counts(pairs.p.batch.size, pairs.p.first.rows, pairs.q.first.rows, indices.columns);
    const index_t size = counts.pairs();
    const index_t dimensions = pairs.p.first.columns;
    const index_t runs = ceil_div<index_t>(dimensions, run_width<element>);
    const bool wants_p = dp.has_elements();
    const bool wants_q = dq.has_elements();
    const bool sorts = wants_q && !collects_terms(counts);
    const chunk_tree p_tree(size, wants_p && size > 0 ? counts.k : 0, runs);
    const chunk_tree q_tree(size, wants_q && size > 0 ? counts.n : 0, runs);

    // All scratch, the sort's included, is taken before either gradient is written.
    const index_t key_room = sorts ? 4 * size : size;
    const auto terms = call.template scratch<term>(wants_q ? 2 * size : size);
    const auto numbers = call.template scratch<unsigned>(wants_q ? key_room + counts.q_lists() : 0);
    const auto parts = call.template scratch<run_sums<element>>(
        larger(p_tree.size_below(p_tree.levels), q_tree.size_below(q_tree.levels)));
    const auto of_units = call.template scratch<element>(
        has_units ? counts.sets * larger(wants_p ? counts.n : 0, wants_q ? counts.m : 0) * dimensions : 0);
    if (!call.ok()) return;
    unsigned* const keys = sorts ? numbers.get() : nullptr;
    unsigned* const order = sorts ? keys + 2 * size : nullptr;

    const fault_sink faults = call.faults(reporter::nearest_neighbors_backward);
    const write_neighbor_term<pairs_type, D, Index> step{pairs,  d,           dd,   indices, counts,
                                                         faults, terms.get(), keys, order};
    for_each_team(call, size, step.teams(), step);

    const auto write = [&](const pairs_type& side, const term_lists<term>& lists, const chunk_tree& tree,
                           [[maybe_unused]] const argument& points, const argument& gradient) {
      const matrix_set<T> to = as_matrices<T>(gradient);
      if constexpr (is_one_of<Metric, cosine, correlation>) {
        sum_term_lists(call, side, lists, tree, parts.get(),
                       dense_matrices(of_units.get(), counts.sets, to.first.rows, dimensions));
        for_each_team(call, counts.sets * to.first.rows, teams_for_points(dimensions),
                      used_unit_backward<T>{
                          {as_matrices<const T>(points), of_units.get(), to, std::is_same_v<Metric, correlation>}});
      } else {
        sum_term_lists(call, side, lists, tree, parts.get(), to);
      }
    };
    if (wants_q) {
      const term_transpose<term> to{counts, terms.get(), terms.get() + size, numbers.get() + key_room};
      write({pairs.q, pairs.p, pairs.metric}, list_terms_of_q(call, to, numbers.get(), order), q_tree, in.q, dq);
    }
    if (wants_p) {
      write(pairs, {terms.get(), nullptr, nullptr, counts.sets * counts.n, counts.k, counts.by_k, counts.by_n}, p_tree,
            in.p, dp);
    }
  });
}

}  // namespace heddle::detail
