"""Softmax and logsumexp over the edges of each row."""

import torch
from torch import Tensor

from ._batching import batched_in
from ._call import Call
from ._casting import in_float32_on_gpu
from ._derivatives import is_differentiated_or_batched
from ._operator import empty_like, register
from ._sparse import empty_rows, sddmm_op, spmm_op


def edge_softmax(offsets: Tensor, scores: Tensor) -> Tensor:
    """The softmax of scores of [edges, ...] within each row. A row of only -inf gives zeros."""
    return edge_softmax_op(offsets, scores)


def edge_logsumexp(offsets: Tensor, scores: Tensor) -> Tensor:
    """The logsumexp of scores of [edges, ...] within each row, as [rows, ...]. An empty row gives -inf."""
    return edge_logsumexp_op(offsets, scores)


def _row_sums(offsets: Tensor, weights: Tensor, terms: Tensor) -> Tensor:
    edges = torch.arange(terms.shape[0], dtype=offsets.dtype, device=offsets.device)
    return spmm_op(offsets, edges, terms, weights)


def _for_each_edge(offsets: Tensor, of_rows: Tensor, edge_count: int) -> Tensor:
    """Repeats each row's values for its edges, as their products with 1."""
    one = of_rows.new_ones(1, *of_rows.shape[1:], 1)
    return sddmm_op(offsets, offsets.new_zeros(edge_count), of_rows.unsqueeze(-1), one)


def _times_jacobian(call: Call, v: Tensor) -> Tensor:
    means = _row_sums(call.offsets, call.result, v)
    return call.result * (v - _for_each_edge(call.offsets, means, v.shape[0]))


def _softmax_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    if is_differentiated_or_batched(grad):
        return {"scores": _times_jacobian(call, grad)}
    return {"scores": _softmax_backward_op(call.offsets, call.result, grad)}


def _logsumexp_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    shares = edge_softmax_op(call.offsets, call.scores)
    return {"scores": shares * _for_each_edge(call.offsets, grad, shares.shape[0])}


def _logsumexp_tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    return _row_sums(call.offsets, edge_softmax_op(call.offsets, call.scores), tangents["scores"])


edge_softmax_op = register(
    "edge_softmax",
    empty=empty_like("scores"),
    gradient=_softmax_gradient,
    tangent=lambda call, tangents: _times_jacobian(call, tangents["scores"]),
    saves=["offsets", "result"],
    batch=batched_in("scores", at=1),
    autocast=in_float32_on_gpu,
)
_softmax_backward_op = register("edge_softmax_backward", empty=empty_like("y"))
edge_logsumexp_op = register(
    "edge_logsumexp",
    empty=lambda call: empty_rows(call.offsets, call.scores),
    gradient=_logsumexp_gradient,
    tangent=_logsumexp_tangent,
    saves=["offsets", "scores"],
    batch=batched_in("scores", at=1),
    autocast=in_float32_on_gpu,
)
