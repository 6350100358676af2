"""The fused norm, two linear layers and gate, and what the triangle update shares with it."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from ._batching import batched_in
from ._call import Call
from ._casting import cast
from ._derivatives import is_differentiated_or_batched
from ._layers import Layer, Linear, LinearLike, Norm, NormLike, read_linear, read_norm, unfused
from ._operator import empty_with, register

Precision = Literal["tf32", "f16", "bf16"]

_ACTIVATIONS: dict[str, Layer] = {"sigmoid": torch.sigmoid, "silu": functional.silu, "gelu": functional.gelu}
_DIFFERENTIABLE = ("x", "gamma", "beta", "w", "b", "w_gate", "b_gate")  # in the order of the bits of `wanted`
_OPERANDS = {"f16": torch.float16, "bf16": torch.bfloat16}


def gated_linear(
    x: Tensor,
    norm: NormLike,
    value: LinearLike,
    gate: LinearLike,
    mask: Tensor | None = None,
    *,
    activation: Literal["sigmoid", "silu", "gelu"] = "sigmoid",
    precision: Precision | None = None,
    recompute: bool = True,
) -> Tensor:
    """`value(norm(x)) * activation(gate(norm(x)))`, times `mask[..., None]`.

    With `precision`, float32 data on a GPU enters the products rounded to that type. A layer that is more than its
    parameters, such as an adapter, is called as it is, with a warning that nothing is fused.

    The backward pass works out the two linear layers again. With `recompute=False` their results are kept for it,
    which takes twice the output's memory, and is faster for wide layers.
    """
    if activation not in _ACTIVATIONS:
        raise ValueError(f"the activation is {activation!r} but must be 'sigmoid', 'silu' or 'gelu'")
    mask = mask_for(x, mask)
    n, v, g = read_norm(norm, x), read_linear(value), read_linear(gate)
    if n is None or v is None or g is None:
        layers = unfused("gated_linear", {"norm": norm, "value": value, "gate": gate}, [n, v, g])
        return _composed(x, mask, activation, *layers)
    parameters = n.weight, n.bias, v.weight, v.bias, g.weight, g.bias
    arguments = x, *parameters, mask, n.eps, n.kind, activation, precision or ""
    if recompute or not torch.is_grad_enabled():
        return gated_linear_op(*arguments)
    return _saving_op(*arguments)[0]


def mask_for(x: Tensor, mask: Tensor | None) -> Tensor | None:
    """The mask, broadcast over x's rows."""
    return mask if mask is None or mask.shape == x.shape[:-1] else mask.expand(x.shape[:-1])


def without_masked_nan(x: Tensor, mask: Tensor | None) -> Tensor:
    """Rows that the mask removes may hold anything, which must reach neither the result nor a gradient."""
    return x if mask is None else x.masked_fill((mask == 0).unsqueeze(-1) & ~x.isfinite(), 0)


def times_mask(y: Tensor, mask: Tensor | None) -> Tensor:
    return y if mask is None else y * mask.unsqueeze(-1).to(y.dtype)


def operands_of(call: Call, x: Tensor) -> torch.dtype | None:
    """The type that the call's `precision` gives the products of a backward pass."""
    return _OPERANDS.get(call.precision) if x.is_cuda and x.dtype == torch.float32 else None


def autocast_types(x: Tensor, narrow: torch.dtype) -> tuple[torch.dtype, str]:
    """The type for the data and weights, and the precision. Float32 data is normalised before it is rounded."""
    if x.dtype == torch.float32:
        return torch.float32, "f16" if narrow == torch.float16 else "bf16"
    return narrow, ""


def empty_gradients(x: Tensor, arguments: list[Tensor]) -> list[Tensor]:
    """What a fused backward pass on x gives for those arguments."""
    sums = torch.promote_types(x.dtype, torch.float32)
    return [each.new_empty(each.shape, dtype=each.dtype if each.dtype == x.dtype else sums) for each in arguments]


def _composed(x: Tensor, mask: Tensor | None, activation: str, norm: Layer, value: Layer, gate: Layer) -> Tensor:
    n = norm(without_masked_nan(x, mask))
    return times_mask(value(n) * _ACTIVATIONS[activation](gate(n)), mask)


def _plain(call: Call) -> Tensor:
    operands = operands_of(call, call.x)
    norm = Norm(call.norm, call.gamma, call.beta, call.eps)
    value, gate = Linear(call.w, call.b, operands), Linear(call.w_gate, call.b_gate, operands)
    return _composed(call.x, call.mask, call.activation, norm.apply, value.apply, gate.apply).to(call.x.dtype)


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None] | None:
    """The fused backward pass, which itself has no derivatives, no batching rule and no gradient for the mask."""
    if "mask" in call.needs or is_differentiated_or_batched(grad):
        return None
    needs = [name for name in _DIFFERENTIABLE if name in call.needs]
    wanted = sum(1 << _DIFFERENTIABLE.index(name) for name in needs)
    saved = call.result[1:] or (None, None)
    return dict(zip(needs, _backward_op(*call.arguments.values(), grad, *saved, wanted), strict=True))


def _empty_gradients(call: Call) -> list[Tensor]:
    given = [call.arguments[name] for bit, name in enumerate(_DIFFERENTIABLE) if call.wanted >> bit & 1]
    return empty_gradients(call.x, given)


def _empty(call: Call) -> Tensor:
    return empty_with(call.x, -1, call.w.shape[0])


def _autocast(call: Call, device: str) -> Any:
    narrow = torch.get_autocast_dtype(device)
    dtype, precision = autocast_types(call.x, narrow)
    y = call.run(x=cast(call.x, dtype), w=cast(call.w, dtype), w_gate=cast(call.w_gate, dtype), precision=precision)
    return (cast(y[0], narrow), *y[1:]) if isinstance(y, tuple) else cast(y, narrow)


gated_linear_op = register(
    "gated_linear",
    empty=_empty,
    gradient=_gradient,
    plain=_plain,
    batch=batched_in("x", "mask"),
    autocast=_autocast,
)
_saving_op = register(
    "gated_linear_saving",
    empty=lambda call: (_empty(call), _empty(call), _empty(call)),
    gradient=_gradient,
    plain=_plain,
    saves=["later results"],
    batch=batched_in("x", "mask"),
    autocast=_autocast,
)
_backward_op = register("gated_linear_backward", empty=_empty_gradients)
