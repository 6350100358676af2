#pragma once

#include <type_traits>

#include <heddle/core/options.cuh>
#include <heddle/detail/csr_format/edge_lists.cuh>
#include <heddle/functors/edge_lists.cuh>

namespace heddle::detail {

template <class View>
inline constexpr bool is_index_output = is_index_vector<View> && is_writable<View>;

template <class View>
inline constexpr bool is_degree_output =
    rank_of<View> == 1 && is_writable<View> && (is_real<value_t<View>> || is_index<value_t<View>>);

/// A CSR pattern to be written, and the edge_order option.
template <class Offsets, class Columns, class... Options>
class csr_output {
  using Order =
      decltype(value_or(std::declval<option_t<edge_order<absent>, Options...>>(), edge_order<absent>{}).edges);
  static_assert(is_index_output<Offsets> && is_index_output<Columns> && (is_absent<Order> || is_index_output<Order>),
                "heddle: the result and edge_order must be writable views of signed 32- or 64-bit integers, of rank 1");
  using offset = value_t<Offsets>;
  using column = value_t<Columns>;
  using position = std::conditional_t<is_absent<Order>, offset, value_t<Order>>;

 public:
  argument offsets, columns, order;
  index_t rows;

  csr_output(call& call, const csr<Offsets, Columns>& result, const argument& source, const Options&... options)
      : offsets("result.offsets", result.offsets),
        columns("result.columns", result.columns),
        order("edge_order", value_or(find_option<edge_order<absent>>(options...), edge_order<absent>{}).edges),
        rows(count_rows(call, offsets)) {
    allow_options<edge_order<absent>>(options...);
    call.require_shape(columns, source.extents, source);
    call.require_shape(order, source.extents, source);
    require_room_for<offset>(call, offsets, source.extents[0]);
    require_room_for<position>(call, order, source.extents[0]);
  }

  [[nodiscard]] strided<offset> fold_offsets() const { return as_strided<offset>(offsets); }
  [[nodiscard]] strided<column> fold_columns() const { return as_strided<column>(columns); }
  [[nodiscard]] strided<position> fold_order() const { return as_strided<position>(order); }
};

template <class Offsets, class Columns>
auto reversed_edges(const argument& offsets, const argument& columns, index_t column_count, fault_sink faults) {
  static_assert(is_index_vector<Offsets> && is_index_vector<Columns>,
                "heddle: offsets and columns must be views of signed 32- or 64-bit integers, of rank 1");
  return transposed_edges<value_t<Offsets>, value_t<Columns>>{
      {as_strided<const value_t<Offsets>>(offsets), columns.extents[0], faults},
      {as_strided<const value_t<Columns>>(columns), column_count, faults}};
}

}  // namespace heddle::detail
