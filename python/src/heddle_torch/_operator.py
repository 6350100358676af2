"""Tells PyTorch all that it asks of a compiled operator, from a few rules."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from ._batching import BatchRule, batching_kernel
from ._call import Call, binder
from ._casting import CastRule, autocast_kernel
from ._derivatives import Derivatives, GradientRule, TangentRule
from ._library import ops

_LIBRARY = torch.library.Library("heddle", "IMPL")


def register(
    name: str,
    *,
    empty: Callable[[Call], Any],
    gradient: GradientRule | None = None,
    tangent: TangentRule | None = None,
    plain: Callable[[Call], Any] | None = None,
    saves: Collection[str] = (),
    saves_for: Mapping[str, Collection[str]] | None = None,
    batch: BatchRule | None = None,
    autocast: CastRule | None = None,
) -> OpOverload:
    """Completes `torch.ops.heddle.<name>`, and returns it. Each rule takes a `Call`.

    Args:
        empty: Gives empty, contiguous tensors of the results' shapes and types, for `torch.compile`.
        gradient: Given the first result's gradient too, gives those of the arguments in `call.needs`, by name.
            A tensor in a list is named like "weights[2]".
        tangent: Given the arguments' tangents too, by name, gives the first result's.
        plain: Gives the floating-point results by differentiable operators. It stands in for a rule above that is
            absent or returns None. A derivative that no rule gives raises when it is asked for.
        saves: The tensors that the backward pass reads, with "result" for the results, or "later results" for all
            but the first, which then have no gradient. Of the others it gets only the shapes. With `plain`, all
            arguments are saved.
        saves_for: Further tensors to save only if the argument that is their key needs a gradient.
        batch: Makes one call of a `vmap`'s many. Where it is absent or returns None, they run in a loop.
        autocast: Makes the call under autocast. Without it, the arguments keep their types.
    """
    op: OpOverload = getattr(ops, name).default
    bind = binder(op)
    derivatives = Derivatives(op, gradient, tangent, plain, saves, saves_for or {})
    torch.library.register_fake(op, lambda *given: empty(bind(given)), lib=_LIBRARY)
    torch.library.register_vmap(op, batching_kernel(bind, batch), lib=_LIBRARY)
    _LIBRARY.impl(op, lambda *given: derivatives.record(bind(given)), "Autograd")
    if autocast:
        for device in ("cpu", "cuda"):
            _LIBRARY.impl(op, autocast_kernel(bind, autocast, device), f"Autocast{device.upper()}")
    return op


def empty_like(name: str) -> Callable[[Call], Tensor]:
    """The rule for a result of one argument's shape and type."""
    return lambda call: call.arguments[name].new_empty(call.arguments[name].shape)


def empty_with(x: Tensor, dim: int, extent: int, dtype: torch.dtype | None = None) -> Tensor:
    """An empty tensor of x's shape but for one axis."""
    shape = list(x.shape)
    shape[dim] = extent
    return x.new_empty(shape, dtype=dtype)
