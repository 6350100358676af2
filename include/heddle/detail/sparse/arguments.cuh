#pragma once

#include <heddle/core/callable.cuh>
#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/detail/common/reducers.cuh>
#include <heddle/detail/sparse/head_set.cuh>
#include <heddle/functors/sparse_problems.cuh>
#include <heddle/thread/softmax.cuh>

// The arguments and options that the sparse calls share.

namespace heddle::detail {

template <class Offsets, class Scores, class Y>
constexpr void check_edge_score_types() {
  static_assert(is_index_vector<Offsets>, "heddle: offsets must be a view of signed 32- or 64-bit integers, of rank 1");
  static_assert((rank_of<Scores> == 1 || rank_of<Scores> == 2) && is_real<value_t<Scores>>,
                "heddle: scores must be a floating-point view of rank 1 or 2");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, value_t<Scores>> && rank_of<Y> == rank_of<Scores>,
                "heddle: y must be a writable view of the scores' rank and type (or float, for 16 bits)");
}

template <class Scores>
inline constexpr index_t static_heads = rank_of<Scores> == 1 ? 1 : static_last_extent<Scores>;

/// A call's graph. Order is a view of the edges' numbers, or `absent`.
template <class Offsets, class Columns, class Order = absent>
struct graph_argument {
  static_assert(is_index_vector<Offsets> && is_index_vector<Columns>,
                "heddle: offsets and columns must be views of signed 32- or 64-bit integers, of rank 1");
  static_assert(is_absent<Order> || is_index_vector<Order>,
                "heddle: an edge order must be a view of signed 32- or 64-bit integers, of rank 1");

  argument offsets, columns, order;
  index_t rows;

  graph_argument(call& call, const csr<Offsets, Columns>& a, const Order& numbers = {}, bool is_transpose = false)
      : offsets(is_transpose ? "the transpose's offsets" : "offsets", a.offsets),
        columns(is_transpose ? "the transpose's columns" : "columns", a.columns),
        order("order", numbers),
        rows(count_rows(call, offsets)) {
    call.require_shape(order, columns.extents, columns);
  }

  [[nodiscard]] index_t edges() const { return columns.extents[0]; }

  [[nodiscard]] auto checked(index_t column_count, fault_sink faults) const {
    using offset = value_t<Offsets>;
    using column = value_t<Columns>;
    const checked_rows<offset> all{as_strided<const offset>(offsets), edges(), faults};
    const checked_columns<column> stored{as_strided<const column>(columns), column_count, faults};
    if constexpr (is_absent<Order>) {
      return checked_graph<offset, checked_columns<column>>{all, stored};
    } else {
      using number = value_t<Order>;
      return checked_graph<offset, ordered_columns<column, number>>{all, {stored, as_strided<const number>(order)}};
    }
  }
};

/// The graph of segments of so many edges, in which each edge's column is the edge itself.
template <class Offset>
checked_graph<Offset, own_edge<Offset>> segment_graph(const argument& offsets, index_t edges, fault_sink faults) {
  return {{as_strided<const Offset>(offsets), edges, faults}, {}};
}

/// An input that may have been left out.
template <class View>
auto input_heads([[maybe_unused]] const argument& a) {
  if constexpr (is_absent<View>) {
    return absent{};
  } else {
    return head_set<const value_t<View>>(a);
  }
}

using any_transpose = with_transpose<absent, absent, absent>;

struct no_transpose {
  argument offsets, columns, order;
};

inline no_transpose bind_transpose(call& /*call*/, absent /*option*/, const argument& /*columns*/,
                                   const argument& /*gathered*/) {
  return {};
}

/// The transpose of a graph with those columns, which gathers the rows of that argument.
template <class Offsets, class Columns, class Order>
auto bind_transpose(call& call, const with_transpose<Offsets, Columns, Order>& option, const argument& columns,
                    const argument& gathered) {
  const graph_argument<Offsets, Columns, Order> transpose(call, option.pattern, option.order, /*is_transpose=*/true);
  call.require_shape(transpose.offsets, {gathered.extents[0] + 1}, gathered);
  call.require_shape(transpose.columns, columns.extents, columns);
  return transpose;
}

/// The options `reduce`, `winning_edges` and `epilogue` of a call that reduces each row's terms into a Y.
template <class Executor, class Real, class Y, class... Options>
class row_options {
  using Winners =
      decltype(value_or(std::declval<option_t<winning_edges<absent>, Options...>>(), winning_edges<absent>{}).edges);
  static_assert(is_absent<Winners> ||
                    (is_writable<Winners> && is_index<value_t<Winners>> && rank_of<Winners> == rank_of<Y>),
                "heddle: winning_edges must be a writable view of signed 32- or 64-bit integers, of y's rank");
  using winner = std::conditional_t<is_absent<Winners>, index_t, value_t<Winners>>;

 public:
  static constexpr bool reduce_fits =
      is_valid_reduce<Executor, Real, option_t<reduce<absent>, Options...>, log_sum_exp>();
  static constexpr bool epilogue_fits =
      is_callable_with_index_if<Executor, function_t<epilogue, Options...>, rank_of<Y> == 3, index_t, index_t, Real>();

  argument winners;

  row_options(call& call, const argument& y, index_t edges, const Options&... options)
      : winners("winning_edges",
                value_or(find_option<winning_edges<absent>>(options...), winning_edges<absent>{}).edges) {
    call.require_shape(winners, y.extents, y);
    require_room_for<winner>(call, winners, edges);
  }

  [[nodiscard]] auto winner_heads() const {
    if constexpr (is_absent<Winners>) {
      return absent{};
    } else {
      return head_set<winner>(winners);
    }
  }

  static auto reducer(const Options&... options) {
    constexpr bool on_gpu = std::is_same_v<Executor, gpu>;
    const auto option = value_or(find_option<reduce<absent>>(options...), reduce{sum{}});
    if constexpr (std::is_same_v<decltype(option.function), log_sum_exp> && is_absent<Winners>) {
      return logsumexp_reducer<std::conditional_t<on_gpu, Real, double>>{};
    } else {
      return make_reducer<Real, on_gpu, !is_absent<Winners>>(option);
    }
  }
};

}  // namespace heddle::detail
