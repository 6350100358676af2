#pragma once

// What the operators on CSR patterns share.

#include <heddle/functors/graph.cuh>
#include <heddle/functors/sparse_problems.cuh>

#include "glue.cuh"

/// The last arguments of a product: the pattern's transpose, if the caller has it. Only its gradient reads them.
#define HEDDLE_TRANSPOSE "Tensor? t_offsets=None, Tensor? t_columns=None, Tensor? t_order=None"

namespace heddle_torch {

using for_gradient = const optional_tensor&;

/// Calls visit(first, second) with views of two index vectors, in 32 bits if both are and otherwise in 64.
template <class Visit>
void with_indices(const Tensor& first, const char* first_name, const Tensor& second, const char* second_name,
                  Visit visit) {
  if (first.scalar_type() == at::kInt && second.scalar_type() == at::kInt) {
    visit(view<const int, 1>(first, first_name), view<const int, 1>(second, second_name));
  } else {
    visit(view<const index_t, 1>(widened(first), first_name), view<const index_t, 1>(widened(second), second_name));
  }
}

/// Calls visit(csr) for data of type T. Double has kernels for 64-bit indices only, since each kind is slow to compile.
template <class T, class Visit>
void with_pattern(const Tensor& offsets, const Tensor& columns, Visit visit) {
  if constexpr (std::is_same_v<T, double>) {
    visit(heddle::csr{view<const index_t, 1>(widened(offsets), "offsets"),
                      view<const index_t, 1>(widened(columns), "columns")});
  } else {
    with_indices(offsets, "offsets", columns, "columns",
                 [&](auto these, auto those) { visit(heddle::csr{these, those}); });
  }
}

/// Indices below `count` in 32 bits. One that is out of range stays so.
inline Tensor narrowed(const Tensor& index, index_t count) {
  TORCH_CHECK(count < INT32_MAX, "heddle: this operator takes fewer than 2^31 nodes, and there are ", count);
  return index.scalar_type() == at::kLong ? index.clamp(-1, INT32_MAX).to(at::kInt) : index;
}

/// The one form of a pattern for the operators that have many kernels: widened offsets and narrowed columns.
inline auto compact_pattern(const Tensor& offsets, const Tensor& columns) {
  return heddle::csr{view<const index_t, 1>(offsets, "offsets"), view<const int, 1>(columns, "columns")};
}

/// A transpose in that form, for a result whose gradient is `grad`.
class compact_transpose {
 public:
  compact_transpose(const Tensor& offsets, const Tensor& columns, const Tensor& order, const Tensor& grad)
      : offsets_(widened(offsets)), columns_(narrowed(columns, grad.size(0))), order_(widened(order)) {}

  [[nodiscard]] auto option() const {
    return heddle::with_transpose{compact_pattern(offsets_, columns_), view<const index_t, 1>(order_, "t_order")};
  }

 private:
  Tensor offsets_, columns_, order_;
};

/// The gradient of a sum or a mean is broadcast, which keeps the kernels from loading packets.
inline Tensor unbroadcast(const Tensor& grad) { return grad.stride(-1) == 0 ? grad.contiguous() : grad; }

/// A result with a row for each of the pattern's. A pattern with no offsets is left for the call to refuse.
inline Tensor empty_rows(const Tensor& offsets, const Tensor& x, const char* name) {
  TORCH_CHECK(x.dim() >= 1, "heddle: ", name, " must have at least one axis");
  return x.new_empty(shape_with(x, 0, std::max<index_t>(offsets.numel() - 1, 0)));
}

/// The tensor as [rows, heads, features], where the heads are its axes from 1 to before `split`.
inline Tensor with_heads(const Tensor& x, index_t split) {
  if (x.dim() == 3 && split == 2) return x;
  return x.reshape({x.size(0), c10::multiply_integers(x.sizes().slice(1, split - 1)),
                    c10::multiply_integers(x.sizes().slice(split))});
}

/// The tensor as [rows, all else].
inline Tensor as_matrix(const Tensor& x) { return x.dim() == 2 ? x : with_heads(x, 1).squeeze(1); }

/// An edge's value, of type T or its accumulator's, or 1. One scale for all three spares two sets of kernels.
template <class T>
struct value_or_one {
  using real = heddle::accumulator_t<T>;

  const T* narrow = nullptr;
  const real* wide = nullptr;
  index_t stride = 0;

  value_or_one() = default;
  explicit value_or_one(const Tensor& of) : stride(of.stride(0)) {
    if (of.scalar_type() == dtype<real>) {
      wide = view<const real, 1>(of, "values").data_handle();
    } else {
      narrow = view<const T, 1>(of, "values").data_handle();
    }
  }

  __host__ __device__ real operator()(index_t /*row*/, index_t /*column*/, index_t edge) const {
    // Both loads come before any use, so that those of several edges overlap.
    const T of_narrow = sizeof(T) < sizeof(real) && narrow != nullptr ? narrow[edge * stride] : heddle::convert<T>(1.F);
    const real of_wide = wide != nullptr ? wide[edge * stride] : real{1};
    return heddle::convert<real>(of_narrow) * of_wide;
  }
};

/// Whether the values are like messages, and can be read as x is.
inline bool has_value_for_each_feature(const Tensor& values, const Tensor& x) {
  return values.dim() > 1 && values.dim() == x.dim() && values.scalar_type() == x.scalar_type();
}

inline void check_values(const Tensor& values, const Tensor& columns, const Tensor& x) {
  TORCH_CHECK(values.dim() >= 1 && values.dim() <= x.dim() && values.size(0) == columns.numel() &&
                  values.sizes().slice(1) == x.sizes().slice(1, values.dim() - 1),
              "heddle::spmm: values is ", values.sizes(), " but must have a row for each of the ", columns.numel(),
              " edges, and then only the heads of x, which is ", x.sizes());
}

}  // namespace heddle_torch
