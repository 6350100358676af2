#include <heddle/csr_format.cuh>
#include <heddle/sddmm.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

Tensor sddmm(const Tensor& offsets, const Tensor& columns, const Tensor& p, const Tensor& q) {
  Tensor scores = p.new_zeros(columns.sizes());  // an edge that no row uses is not written
  dispatch({p, q, offsets, columns}, [&](auto on, auto element) {
    using T = decltype(element);
    with_pattern(offsets, columns, [&](auto pattern) {
      heddle::sddmm(on, pattern, view<const T, 2>(p, "p"), view<const T, 2>(q, "q"), view<T, 1>(scores, "columns"));
    });
  });
  return scores;
}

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

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "sddmm(Tensor offsets, Tensor columns, Tensor p, Tensor q) -> Tensor", sddmm);
  define(library, "coo_to_csr(Tensor rows, Tensor columns, SymInt row_count) -> (Tensor, Tensor, Tensor)", coo_to_csr);
  define(library, "csr_transpose(Tensor offsets, Tensor columns, SymInt column_count) -> (Tensor, Tensor, Tensor)",
         csr_transpose);
}

}  // namespace heddle_torch
