"""Attention over a graph, with nothing stored for an edge."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from ._call import Call
from ._casting import at_least_float32
from ._derivatives import is_differentiated_or_batched
from ._edge_softmax import edge_softmax_op
from ._gather import gather_op
from ._operator import register
from ._sparse import empty_rows, rows_of_edges, spmm_op, transpose_of

Score = Literal["dot", "gat", "gatv2"]


def graph_attention(
    offsets: Tensor,
    columns: Tensor,
    p: Tensor,
    q: Tensor,
    v: Tensor,
    score: Score = "dot",
    *,
    scale: float | None = None,
    negative_slope: float = 0.2,
    weights: Tensor | None = None,
    bias: Tensor | None = None,
    dropout: float = 0.0,
    transpose: Sequence[Tensor] = (),
) -> Tensor:
    """For each row of a CSR pattern, the mean of v[column] over its edges, weighted by the softmax of their scores.

    v is [columns, features] or [columns, heads, features]. p is for the rows and q for the columns, with v's heads.

    Args:
        score: "dot" is `scale * (p * q).sum(-1)`. "gat" is `leaky_relu(p + q)`, where p and q have no axis of features.
            "gatv2" is `(weights * leaky_relu(p + q)).sum(-1)`.
        scale: By default, 1 / sqrt(p's features).
        bias: [edges] or [edges, heads], added to the scores. One of -inf masks its edge.
        dropout: The probability of dropping each weight. It draws one number from PyTorch's generator.
        transpose: What `csr_transpose` returns for the pattern. Without it, each backward pass sorts the edges.
    """
    if score != "dot" and scale is not None:
        raise ValueError(f"scale goes with the score 'dot', and not with {score!r}")
    if score == "dot" and scale is None:
        scale = max(p.shape[-1], 1) ** -0.5 if p.dim() > 0 else 1.0
    seed = torch.randint(2**63 - 1, (), device=v.device) if dropout != 0 else None
    parameter = negative_slope if scale is None else scale
    return _attention_op(offsets, columns, p, q, v, bias, weights, seed, score, parameter, dropout, *transpose)[0]


def _dropout_factors(seed: Tensor, probability: float, like: Tensor) -> Tensor:
    """What the kernels multiply each weight by. SplitMix64 is spelled in signed integers, which wrap around."""

    def shifted(bits: Tensor, by: int) -> Tensor:
        return bits >> by & (1 << 64 - by) - 1

    bits = seed + torch.arange(1, like.numel() + 1, device=like.device) * (0x9E3779B97F4A7C15 - 2**64)
    bits = (bits ^ shifted(bits, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = (bits ^ shifted(bits, 27)) * (0x94D049BB133111EB - 2**64)
    is_kept = shifted(bits ^ shifted(bits, 31), 32) >= int(probability * 2**32)
    return is_kept.view(like.shape).to(like.dtype) * (1 / (1 - probability) if probability < 1 else 0)


def _plain(call: Call) -> Tensor:
    rows = rows_of_edges(call.offsets, call.columns.numel())
    p = gather_op(at_least_float32(call.p), rows, 0, False, 0)
    q = gather_op(at_least_float32(call.q), call.columns.where(rows >= 0, -1), 0, False, 0)
    if call.score == "dot":
        scores = (p * q).sum(-1) * call.parameter
    else:
        scores = functional.leaky_relu(p + q, call.parameter)
        scores = scores if call.weights is None else (scores * call.weights).sum(-1)
    shares = edge_softmax_op(call.offsets, scores if call.bias is None else scores + call.bias)
    if call.seed is not None:
        shares = shares * _dropout_factors(call.seed, call.dropout, shares)
    transpose = call.t_offsets, call.t_columns, call.t_order
    return spmm_op(call.offsets, call.columns, at_least_float32(call.v), shares, False, *transpose).to(call.v.dtype)


def _returned(call: Call, wants_bias: bool) -> list[str]:
    return ["p", "q", "v", *["bias"] * wants_bias, *["weights"] * (call.weights is not None)]


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor] | None:
    """The fused backward pass, which itself has no derivatives and no batching rule."""
    if is_differentiated_or_batched(grad):
        return None
    *arguments, _, _, _ = call.arguments.values()
    wants_bias = "bias" in call.needs
    found = _backward_op(*arguments, *transpose_of(call, call.v.shape[0]), call.result[1], grad, wants_bias)
    return dict(zip(_returned(call, wants_bias), found, strict=True))


def _empty(call: Call) -> tuple[Tensor, Tensor]:
    y = empty_rows(call.offsets, call.v)
    return y, y.new_empty(y.shape[:-1], dtype=torch.promote_types(y.dtype, torch.float32))


def _empty_gradients(call: Call) -> list[Tensor]:
    return [call.arguments[name].new_empty(call.arguments[name].shape) for name in _returned(call, call.wants_bias)]


def _in_widest_type(call: Call, device: str) -> Any:
    if call.score == "gat":
        return call.run()
    dtype = torch.promote_types(torch.promote_types(call.p.dtype, call.q.dtype), call.v.dtype)
    return call.run(p=call.p.to(dtype), q=call.q.to(dtype), v=call.v.to(dtype))


_attention_op = register(
    "graph_attention", empty=_empty, gradient=_gradient, plain=_plain, saves=["later results"], autocast=_in_widest_type
)
_backward_op = register("graph_attention_backward", empty=_empty_gradients)
