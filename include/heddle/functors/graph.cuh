#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/view.cuh>

namespace heddle {

/// A sparse matrix's pattern: row r has the entries [offsets[r], offsets[r + 1]) of `columns`.
template <class Offsets, class Columns>
struct csr {
  Offsets offsets;
  Columns columns;
};
template <class Offsets, class Columns>
csr(Offsets, Columns) -> csr<Offsets, Columns>;

}  // namespace heddle
