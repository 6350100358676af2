#pragma once

#include <limits>

#include <heddle/detail/common/sort.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/csr_format/edge_lists.cuh>

namespace heddle::detail {

/// Writes an edge list as CSR, with either executor's context, sorted by row and otherwise in its own order.
template <class Offset, class Column, class Order, class Context, class Edges>
static void write_csr(Context& call, const Edges& edges, const strided<Offset>& offsets, const strided<Column>& columns,
                      const strided<Order>& order_out) {
  using key = typename Edges::key;
  const index_t count = columns.size;
  const auto past_rows = static_cast<key>(smaller<std::uint64_t>(offsets.size - 1, std::numeric_limits<key>::max()));
  const auto keys = call.template scratch<key>(2 * count);
  const auto order = call.template scratch<Offset>(2 * count);
  for_each_index(call, count, key_step<Edges, Offset>{edges, past_rows, keys.get(), order.get()});
  const auto sorted = sort_pairs(call, keys.get(), order.get(), count, past_rows);
  for_each_index(call, larger(count, offsets.size),
                 csr_step<Edges, Offset, Column, Order>{edges, past_rows, sorted.first, sorted.second, offsets, columns,
                                                        order_out});
}

}  // namespace heddle::detail
