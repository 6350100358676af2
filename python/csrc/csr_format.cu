#include <heddle/csr_format.cuh>

#include "sparse.cuh"

namespace heddle_torch {
namespace {

/// The offsets, columns and edge order that sort(on, first, second, result, order) writes.
template <class Sort>
std::tuple<Tensor, Tensor, Tensor> sorted_edges(const Tensor& first, const char* name, const Tensor& columns,
                                                index_t rows, Sort sort) {
  TORCH_CHECK(rows >= 0, "heddle: a matrix cannot have ", rows, " rows or columns");
  std::tuple<Tensor, Tensor, Tensor> result;
  dispatch<int, index_t>({first, columns}, [&](auto on, auto /*index*/) {
    with_indices(first, name, columns, "columns", [&](auto these, auto those) {
      using Index = typename decltype(these)::value_type;
      const auto output = [&](Tensor& tensor, index_t size) {
        tensor = columns.new_empty({size}, dtype<Index>);
        return view<Index, 1>(tensor);
      };
      sort(on, these, those,
           heddle::csr{output(std::get<0>(result), rows + 1), output(std::get<1>(result), columns.numel())},
           heddle::edge_order{output(std::get<2>(result), columns.numel())});
    });
  });
  return result;
}

std::tuple<Tensor, Tensor, Tensor> coo_to_csr(const Tensor& rows, const Tensor& columns, index_t row_count) {
  return sorted_edges(rows, "rows", columns, row_count, [](auto... arguments) { heddle::coo_to_csr(arguments...); });
}

std::tuple<Tensor, Tensor, Tensor> csr_transpose(const Tensor& offsets, const Tensor& columns, index_t column_count) {
  return sorted_edges(offsets, "offsets", columns, column_count,
                      [](auto on, auto these, auto those, auto result, auto order) {
                        heddle::csr_transpose(on, heddle::csr{these, those}, result, order);
                      });
}

std::tuple<Tensor, Tensor> count_degrees(const Tensor& offsets, const Tensor& columns, index_t column_count) {
  const Tensor of_rows = offsets.new_empty({std::max<index_t>(offsets.numel() - 1, 0)}, at::kLong);
  const Tensor of_columns = of_rows.new_empty({column_count});
  dispatch<int, index_t>({offsets, columns}, [&](auto on, auto /*index*/) {
    with_indices(offsets, "offsets", columns, "columns", [&](auto these, auto those) {
      heddle::count_degrees(on, heddle::csr{these, those}, view<index_t, 1>(of_rows), view<index_t, 1>(of_columns));
    });
  });
  return {of_rows, of_columns};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "coo_to_csr(Tensor rows, Tensor columns, SymInt row_count) -> (Tensor, Tensor, Tensor)", coo_to_csr);
  define(library, "csr_transpose(Tensor offsets, Tensor columns, SymInt column_count) -> (Tensor, Tensor, Tensor)",
         csr_transpose);
  define(library, "count_degrees(Tensor offsets, Tensor columns, SymInt column_count) -> (Tensor, Tensor)",
         count_degrees);
}

}  // namespace heddle_torch
