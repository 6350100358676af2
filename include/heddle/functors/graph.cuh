#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/view.cuh>

namespace heddle {

/// The pattern of a sparse matrix, or a graph, in compressed sparse row (CSR) format.
///
/// An *edge* is a position in `columns`. Row `r` has the edges from `offsets[r]` up to `offsets[r + 1]`. For the calls,
/// both members are views of rank 1, of signed 32- or 64-bit integers.
template <class Offsets, class Columns>
struct csr {
  Offsets offsets;  ///< `[rows + 1]`. They must not decrease, but need not start at 0 or use all of `columns`.
  Columns columns;  ///< `[edges]`. A row's columns may be unsorted, and may repeat.
};
template <class Offsets, class Columns>
csr(Offsets, Columns) -> csr<Offsets, Columns>;

}  // namespace heddle
