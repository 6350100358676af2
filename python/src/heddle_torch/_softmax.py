"""logsumexp and the softmaxes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from ._batching import Batch, BatchRule, past_batch, wrapped
from ._call import Call
from ._derivatives import GradientRule
from ._operator import empty_like, register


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


def _batch(*names: str) -> BatchRule:
    """For the arguments that are tensors, of which the first has the axis."""

    def rule(call: Call, batch: Batch) -> tuple[Any, int] | None:
        moved = {name: batch.moved(call, name) for name in names}
        rank = moved[names[0]].dim() - 1
        return (call.run(**moved, dim=past_batch(call.dim, rank)), 0) if rank > 0 else None

    return rule


def _autocast(call: Call, device: str) -> Tensor:
    return call.run(widen=call.widen or device == "cuda")


def _softmax_gradient(log: bool) -> GradientRule:
    return lambda call, grad: {"x": _softmax_backward_op(call.result, grad, call.dim, log, grad.dtype)}


def _softmax_tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    return _softmax_backward_op(call.result, tangents["x"].to(call.result.dtype), call.dim, False, call.result.dtype)


def _plain_softmax_backward(call: Call) -> Tensor:
    rule = torch._log_softmax_backward_data if call.log else torch._softmax_backward_data
    return rule(call.grad, call.y, call.dim, call.y.dtype).to(call.dtype)


def _plain_logsumexp_backward(call: Call) -> Tensor:
    shares = softmax_op(call.x, call.dim, True)
    return (shares * (call.grad.unsqueeze(call.dim) if shares.dim() > 0 else call.grad)).to(call.x.dtype)


def _log_softmax_tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    return tangents["x"] - (call.result.exp() * tangents["x"]).sum(call.dim, keepdim=True)


_softmax_backward_op = register(
    "softmax_backward",
    empty=lambda call: call.y.new_empty(call.y.shape, dtype=call.dtype),
    plain=_plain_softmax_backward,
    batch=_batch("y", "grad"),
)
_logsumexp_backward_op = register(
    "logsumexp_backward", empty=empty_like("x"), plain=_plain_logsumexp_backward, batch=_batch("x", "grad")
)
logsumexp_op = register(
    "logsumexp",
    empty=_empty_reduced,
    gradient=lambda call, grad: {"x": _logsumexp_backward_op(call.x, grad, call.dim)},
    tangent=lambda call, tangents: (softmax_op(call.x, call.dim, True) * tangents["x"]).sum(call.dim),
    saves=["x"],
    batch=_batch("x"),
    autocast=_autocast,
)
softmax_op: OpOverload = register(
    "softmax",
    empty=lambda call: _empty(call, call.x.shape),
    gradient=_softmax_gradient(log=False),
    tangent=_softmax_tangent,
    saves=["result"],
    batch=_batch("x"),
    autocast=_autocast,
)
log_softmax_op = register(
    "log_softmax",
    empty=lambda call: _empty(call, call.x.shape),
    gradient=_softmax_gradient(log=True),
    tangent=_log_softmax_tangent,
    saves=["result"],
    batch=_batch("x"),
    autocast=_autocast,
)
