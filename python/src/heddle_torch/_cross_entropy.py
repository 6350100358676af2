"""The cross-entropy of logits against classes."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._batching import Batch, past_batch, wrapped
from ._call import Call
from ._casting import at_least_float32
from ._operator import empty_like, register
from ._softmax import log_softmax_op, softmax_op


def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.cross_entropy`, but 16-bit logits give a float32 loss, with no float32 copy of them.

    Only targets that are probabilities, and `weight` together with `label_smoothing`, take such a copy.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction is {reduction!r} but must be "mean", "sum" or "none"')
    if x.dim() == 0:
        raise ValueError("x must have an axis of classes")
    dim = min(x.dim() - 1, 1)
    if weight is not None and weight.shape != (x.shape[dim],):
        raise ValueError(f"weight is {list(weight.shape)} but must be [{x.shape[dim]}], with one for each class")
    if target.is_floating_point() or (weight is not None and label_smoothing):
        x = at_least_float32(x)
        return functional.cross_entropy(
            x,
            target.to(x.dtype if target.is_floating_point() else torch.int64),
            None if weight is None else weight.to(x.dtype),
            ignore_index=ignore_index,
            reduction=reduction,
            label_smoothing=label_smoothing,
        )
    losses = _cross_entropy_op(x, target, dim, ignore_index, label_smoothing)
    if weight is None and reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    counts = target != ignore_index
    if weight is not None:
        # A target out of range has been reported, and has no loss.
        counts = weight.to(losses.dtype)[target.clamp(0, len(weight) - 1)].where(counts, 0)
        losses = losses * counts
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / counts.sum()


def _wanted_shares(call: Call, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """What the loss wants the softmax to be, and whether each line counts. Both broadcast against x."""
    dim = wrapped(call.dim, call.x.dim())
    classes = call.x.shape[dim]
    target = call.target.unsqueeze(dim)
    is_target = target == torch.arange(classes, device=target.device).view(-1, *[1] * (call.x.dim() - dim - 1))
    shares = is_target.to(dtype) * (1 - call.label_smoothing) + call.label_smoothing / max(classes, 1)
    return shares, (target != call.ignore_index) & (target >= 0) & (target < classes)


def _plain(call: Call) -> Tensor:
    logarithms = log_softmax_op(call.x, call.dim, True)
    shares, counts = _wanted_shares(call, logarithms.dtype)
    return -(shares * logarithms.where(counts & (shares != 0), 0)).sum(call.dim)


def _plain_backward(call: Call) -> Tensor:
    shares, counts = _wanted_shares(call, call.grad.dtype)
    slopes = softmax_op(call.x.where(counts, 0), call.dim, True) - shares
    return (slopes * call.grad.unsqueeze(call.dim).where(counts, 0)).to(call.x.dtype)


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor]:
    return {"x": _backward_op(call.x, call.target, grad, call.dim, call.ignore_index, call.label_smoothing)}


def _batch(call: Call, batch: Batch) -> tuple[Any, int]:
    moved = {name: batch.moved(call, name) for name in ("x", "target", "grad") if name in call.arguments}
    return call.run(**moved, dim=past_batch(call.dim, moved["x"].dim() - 1)), 0


def _empty(call: Call) -> Tensor:
    return call.x.new_empty(call.target.shape, dtype=torch.promote_types(call.x.dtype, torch.float32))


_backward_op = register("cross_entropy_backward", empty=empty_like("x"), plain=_plain_backward, batch=_batch)
_cross_entropy_op = register("cross_entropy", empty=_empty, gradient=_gradient, plain=_plain, batch=_batch)
