"""logsumexp and the softmaxes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from ._batching import Batch, past_batch, wrapped
from ._call import Call
from ._operator import register


def logsumexp(x: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    """log(sum(exp(x))) along one axis or several, without overflow."""
    if not isinstance(dim, (tuple, list)):
        y = logsumexp_op(x, dim)
        return y.unsqueeze(dim) if keepdim and x.dim() > 0 else y
    axes = sorted({wrapped(each, x.dim()) for each in dim})
    if not axes or len(axes) < len(dim):
        raise ValueError(f"dim is {dim} but must name at least one axis, and none twice")
    y = x
    for axis in axes[::-1]:
        y = logsumexp_op(y, axis, True)  # in float32, so that 16-bit data is rounded once
    if keepdim:
        y = y.view([1 if axis in axes else extent for axis, extent in enumerate(x.shape)])
    return y if x.is_cuda and torch.is_autocast_enabled("cuda") else y.to(x.dtype)


def softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """exp(x) / sum(exp(x)) along `dim`, of x as `dtype` if that is given. A line of only -inf gives zeros."""
    return softmax_op(x, dim) if dtype is None else _in_type(softmax_op, x, dim, dtype)


def log_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """x - logsumexp(x) along `dim`, of x as `dtype` if that is given. A line of only -inf stays so."""
    return log_softmax_op(x, dim) if dtype is None else _in_type(log_softmax_op, x, dim, dtype)


def _in_type(op: OpOverload, x: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    if dtype == torch.float32 and x.dtype in (torch.float16, torch.bfloat16):
        return op(x, dim, True)
    return op(x.to(dtype), dim).to(dtype)


def _empty(call: Call, shape: Sequence[int]) -> Tensor:
    return call.x.new_empty(shape, dtype=torch.float32 if call.widen and call.x.itemsize == 2 else None)


def _empty_reduced(call: Call) -> Tensor:
    reduced = wrapped(call.dim, call.x.dim())
    return _empty(call, [extent for axis, extent in enumerate(call.x.shape) if axis != reduced])


def _batch(call: Call, batch: Batch) -> tuple[Any, int] | None:
    x = batch.moved(call, "x")
    return (call.run(x=x, dim=past_batch(call.dim, x.dim() - 1)), 0) if x.dim() > 1 else None


def _autocast(call: Call, device: str) -> Tensor:
    return call.run(widen=call.widen or device == "cuda")


def _logsumexp_gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    shares = softmax_op(call.x, call.dim, call.widen)
    return {"x": shares * (grad.unsqueeze(call.dim) if shares.dim() > 0 else grad)}


def _times_softmax_jacobian(call: Call, v: Tensor) -> Tensor:
    return torch._softmax_backward_data(v, call.result, call.dim, v.dtype)


def _log_softmax_tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    return tangents["x"] - (call.result.exp() * tangents["x"]).sum(call.dim, keepdim=True)


logsumexp_op = register(
    "logsumexp",
    empty=_empty_reduced,
    gradient=_logsumexp_gradient,
    tangent=lambda call, tangents: (softmax_op(call.x, call.dim, True) * tangents["x"]).sum(call.dim),
    saves=["x"],
    batch=_batch,
    autocast=_autocast,
)
softmax_op: OpOverload = register(
    "softmax",
    empty=lambda call: _empty(call, call.x.shape),
    gradient=lambda call, grad: {"x": _times_softmax_jacobian(call, grad)},
    tangent=lambda call, tangents: _times_softmax_jacobian(call, tangents["x"].to(call.result.dtype)),
    saves=["result"],
    batch=_batch,
    autocast=_autocast,
)
log_softmax_op = register(
    "log_softmax",
    empty=lambda call: _empty(call, call.x.shape),
    gradient=lambda call, grad: {"x": torch._log_softmax_backward_data(grad, call.result, call.dim, grad.dtype)},
    tangent=_log_softmax_tangent,
    saves=["result"],
    batch=_batch,
    autocast=_autocast,
)
