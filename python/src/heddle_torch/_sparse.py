"""Products with a CSR pattern."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ._batching import batched_in
from ._call import Call
from ._casting import at_least_float32
from ._csr_format import csr_transpose_op
from ._derivatives import is_differentiated_or_batched, linear_in
from ._gather import gather_op
from ._operator import empty_with, register

Reducer = Literal["sum", "mean", "max", "min"]


def spmm(
    offsets: Tensor, columns: Tensor, x: Tensor, values: Tensor | None = None, *, reduce: Reducer = "sum"
) -> Tensor:
    """A CSR matrix times x of [columns, ...]. An empty row gives 0.

    `values` is [edges], or has further axes of x's too: its heads, or even its features. Without it, the entries are 1.
    """
    return reduce_rows(offsets, columns, x, values, reduce, ())


def spmm_extreme(
    offsets: Tensor, columns: Tensor, x: Tensor, values: Tensor | None = None, *, reduce: Literal["max", "min"] = "max"
) -> tuple[Tensor, Tensor]:
    """`spmm`'s greatest or least terms, and the first edge that gave each. An empty row gives 0 and -1."""
    if reduce not in ("max", "min"):
        raise ValueError(f"reduce is {reduce!r} but must be 'max' or 'min'")
    return spmm_extreme_op(offsets, columns, x, values, reduce == "min")


def gcn_aggregate(
    offsets: Tensor, columns: Tensor, x: Tensor, degrees: Tensor, column_degrees: Tensor | None = None
) -> Tensor:
    """`spmm` with entries of 1 / sqrt(row's degree * column's degree), or 0 where either degree is 0."""
    return gcn_aggregate_op(offsets, columns, x, degrees, degrees if column_degrees is None else column_degrees)


def sddmm(offsets: Tensor, columns: Tensor, p: Tensor, q: Tensor) -> Tensor:
    """For each edge of a CSR pattern, the dot product of p[row] and q[column] over their last axis."""
    return sddmm_op(offsets, columns, p, q)


def reduce_rows(
    offsets: Tensor, columns: Tensor, x: Tensor, values: Tensor | None, reduce: Reducer, transpose: Sequence[Tensor]
) -> Tensor:
    """`spmm`, given what `csr_transpose` returns for the pattern, or nothing."""
    if reduce in ("sum", "mean"):
        return spmm_op(offsets, columns, x, values, reduce == "mean", *transpose)
    if reduce not in ("max", "min"):
        raise ValueError(f"reduce is {reduce!r} but must be 'sum', 'mean', 'max' or 'min'")
    return spmm_extreme_op(offsets, columns, x, values, reduce == "min", *transpose)[0]


def empty_rows(offsets: Tensor, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return empty_with(x, 0, offsets.numel() - 1, dtype)


def rows_of_edges(offsets: Tensor, count: int) -> Tensor:
    """The row of each edge, or -1 if no row uses it."""
    rows = torch.searchsorted(
        offsets.contiguous(), torch.arange(count, dtype=offsets.dtype, device=offsets.device), right=True
    )
    return rows.where(rows < offsets.numel(), 0) - 1


def _rows_in(x: Tensor | torch.Size) -> int:
    """Of an argument in a backward pass, whether it was saved or not."""
    return x.shape[0] if isinstance(x, Tensor) else x[0]


def transpose_of(call: Call, column_count: int) -> tuple[Tensor, Tensor, Tensor]:
    if call.t_offsets is None:
        return csr_transpose_op(call.offsets, call.columns, column_count)
    if call.t_offsets.numel() != column_count + 1:
        raise ValueError(f"the transpose has {call.t_offsets.numel() - 1} rows but must have {column_count}")
    return call.t_offsets, call.t_columns, call.t_order


def _suits_backward_op(grad: Tensor) -> bool:
    """It has no derivatives and no batching rule, and takes nodes that 32 bits can count."""
    return not is_differentiated_or_batched(grad) and grad.shape[0] < 2**31 - 1


def _transposed_product(call: Call, x: Tensor, values: Tensor | None, column_count: int) -> Tensor:
    offsets, columns, order = transpose_of(call, column_count)
    if values is not None and values.dim() > 1 and _suits_backward_op(x):
        return _backward_op(call.offsets, offsets, columns, order, x, values, None)
    return spmm_op(offsets, columns, x, None if values is None else gather_op(values, order, 0))


def _features_last(x: Tensor, values: Tensor) -> Tensor:
    """x with all the axes that `values` lacks as one."""
    rank = values.dim()
    return x if x.dim() == rank + 1 else x.reshape(*x.shape[:rank], math.prod(x.shape[rank:]))


def _spmm_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    if call.mean:
        counts = call.offsets.diff().clamp(min=1).view(-1, *[1] * (grad.dim() - 1))
        grad = (at_least_float32(grad) / counts).to(grad.dtype)
    found = {}
    if "x" in call.needs:
        found["x"] = _transposed_product(call, grad, call.values, _rows_in(call.x))
    if "values" in call.needs:
        p, q = _features_last(grad, call.values), _features_last(call.x, call.values)
        found["values"] = sddmm_op(call.offsets, call.columns, p, q)
    return found


def _extreme_gradient(call: Call, grad: Tensor) -> dict[str, Tensor] | None:
    if call.values is not None or not _suits_backward_op(grad):
        return None
    return {"x": _backward_op(call.offsets, *transpose_of(call, call.x.shape[0]), grad, None, call.result[1])}


def _winning_terms(call: Call) -> Tensor:
    edges = call.result[1]
    columns = gather_op(call.columns, edges.flatten(), 0, False, -1).view(edges.shape)
    terms = gather_op(call.x, columns, 0, False, 0)
    if call.values is None:
        return terms
    by_feature = _features_last(edges, call.values).movedim(-1, 0)
    scales = gather_op(call.values, by_feature.flatten(0, 1), 0, False, 0).view(by_feature.shape)
    return (terms * scales.movedim(0, -1).reshape(terms.shape)).to(terms.dtype)


def _gcn_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    offsets, columns, _ = transpose_of(call, call.x[0])
    return {"x": gcn_aggregate_op(offsets, columns, grad, call.column_degrees, call.row_degrees)}


def _sddmm_gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    return {
        "p": spmm_op(call.offsets, call.columns, call.q, grad) if "p" in call.needs else None,
        "q": _transposed_product(call, call.p, grad, _rows_in(call.q)) if "q" in call.needs else None,
    }


def _in_wider_type(call: Call, device: str) -> Tensor:
    dtype = torch.promote_types(call.p.dtype, call.q.dtype)
    return call.run(p=call.p.to(dtype), q=call.q.to(dtype))


_PATTERN = ["offsets", "columns", "t_offsets", "t_columns", "t_order"]

spmm_op = register(
    "spmm",
    empty=lambda call: empty_rows(call.offsets, call.x),
    gradient=_spmm_gradient,
    tangent=linear_in("x", "values"),
    saves=[*_PATTERN, "values"],
    saves_for={"values": ["x"]},
    batch=batched_in("x", "values", at=1),
)
spmm_extreme_op = register(
    "spmm_extreme",
    empty=lambda call: (empty_rows(call.offsets, call.x), empty_rows(call.offsets, call.x, torch.int64)),
    gradient=_extreme_gradient,
    plain=_winning_terms,
    saves=["result"],
    batch=batched_in("x", "values", at=1),
)
_backward_op = register("spmm_backward", empty=lambda call: empty_rows(call.t_offsets, call.grad))
gcn_aggregate_op = register(
    "gcn_aggregate",
    empty=lambda call: empty_rows(call.offsets, call.x),
    gradient=_gcn_gradient,
    tangent=linear_in("x"),
    saves=[*_PATTERN, "row_degrees", "column_degrees"],
    batch=batched_in("x", at=1),
)
sddmm_op = register(
    "sddmm",
    empty=lambda call: call.p.new_empty(call.columns.numel(), *call.p.shape[1:-1]),
    gradient=_sddmm_gradient,
    tangent=linear_in("p", "q"),
    saves=_PATTERN,
    saves_for={"p": ["q"], "q": ["p"]},
    batch=batched_in("p", "q", at=1),
    autocast=_in_wider_type,
)
