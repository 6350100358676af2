"""AlphaFold's triangle multiplicative update."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from ._batching import batched_in
from ._call import Call
from ._casting import cast
from ._derivatives import is_differentiated_or_batched
from ._gated_linear import (
    Precision,
    autocast_types,
    empty_gradients,
    mask_for,
    operands_of,
    times_mask,
    without_masked_nan,
)
from ._layers import Layer, Linear, Norm, read_linear, read_norm, unfused, unit_weight
from ._operator import empty_like, register

_LAYERS = ("norm_in", "a", "a_gate", "b", "b_gate", "norm_out", "out", "out_gate")
_NORM_IN, _NORM_OUT = _NORMS = (0, 5)


def triangle_update(
    z: Tensor,
    layers: Any,
    direction: Literal["incoming", "outgoing"],
    mask: Tensor | None = None,
    *,
    gate_on_raw_input: bool = False,
    add_residual: bool = False,
    precision: Precision | None = None,
    recompute: bool = True,
) -> Tensor:
    """The update of z, which is [..., n, n, channels], or with `add_residual` their sum. `mask` is [..., n, n].

    `layers` has, as attributes or keys, the norms `norm_in` and `norm_out`, and the linear layers `a`, `a_gate`, `b`,
    `b_gate`, `out` and `out_gate`. They and `precision` are as in `gated_linear`.

    The backward pass works out a, b and their contraction again. With `recompute=False` those are kept for it, which
    takes three tensors of [..., n, n, hidden], and is faster.
    """
    if direction not in ("incoming", "outgoing"):
        raise ValueError(f"the direction is {direction!r} but must be 'incoming' or 'outgoing'")
    incoming, mask = direction == "incoming", mask_for(z, mask)
    given = {name: layers[name] if isinstance(layers, Mapping) else getattr(layers, name) for name in _LAYERS}
    read: list[Any] = [
        read_norm(layer, z) if place in _NORMS else read_linear(layer) for place, layer in enumerate(given.values())
    ]
    if any(each is None for each in read):
        return _composed(z, mask, unfused("triangle_update", given, read), incoming, gate_on_raw_input, add_residual)
    # A norm with no weight is as wide as the input of the layer that follows it.
    weights = [
        unit_weight(read[place + 1].weight.shape[-1:], z) if each.weight is None else each.weight
        for place, each in enumerate(read)
    ]
    norm_in, norm_out = read[_NORM_IN], read[_NORM_OUT]
    arguments = (
        z,
        weights,
        [each.bias for each in read if each.bias is not None],
        [int(each.bias is not None) for each in read],
        mask,
        incoming,
        gate_on_raw_input,
        norm_in.eps,
        norm_out.eps,
        norm_in.kind,
        norm_out.kind,
        add_residual,
        precision or "",
    )
    trains = torch.is_grad_enabled() and any(each.requires_grad for each in (z, *arguments[1], *arguments[2]))
    if recompute or not trains or torch._C._are_functorch_transforms_active():
        return triangle_update_op(*arguments)
    return _saving_op(*arguments)[0]


def _composed(
    z: Tensor, mask: Tensor | None, layers: Sequence[Layer], incoming: bool, gate_on_raw_input: bool, add_residual: bool
) -> Tensor:
    norm_in, a, a_gate, b, b_gate, norm_out, out, out_gate = layers
    x = norm_in(z)
    unmasked = without_masked_nan(x, mask)
    left, right = (times_mask(f(unmasked) * gate(unmasked).sigmoid(), mask) for f, gate in ((a, a_gate), (b, b_gate)))
    o = torch.einsum("...kic,...kjc->...ijc" if incoming else "...ikc,...jkc->...ijc", left, right)
    update = out(norm_out(o)) * out_gate(z if gate_on_raw_input else x).sigmoid()
    return z + update if add_residual else update


def _plain(call: Call) -> Tensor:
    operands, given = operands_of(call, call.z), iter(call.biases)
    if (operands or call.z.dtype) == torch.float16:
        operands = torch.float32  # the contraction can pass half's range before its norm brings it back
    norms = {_NORM_IN: (call.norm_in, call.eps_in), _NORM_OUT: (call.norm_out, call.eps_out)}
    layers: list[Layer] = []
    for place, (weight, has_bias) in enumerate(zip(call.weights, call.has_bias, strict=True)):
        bias = next(given) if has_bias else None
        layer = (
            Norm(norms[place][0], weight, bias, norms[place][1]) if place in norms else Linear(weight, bias, operands)
        )
        layers.append(layer.apply)
    y = _composed(call.z, call.mask, layers, call.incoming, call.gate_on_raw_input, call.add_residual)
    return y.to(call.z.dtype)


def _differentiable(call: Call) -> dict[str, Tensor]:
    """In the order of the bits of `wanted`."""
    lists = {f"{name}[{at}]": each for name in ("weights", "biases") for at, each in enumerate(call.arguments[name])}
    return {"z": call.z, **lists}


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None] | None:
    """The fused backward pass, which itself has no derivatives, no batching rule and no gradient for the mask."""
    if "mask" in call.needs or is_differentiated_or_batched(grad):
        return None
    bits = {key: 1 << bit for bit, key in enumerate(_differentiable(call)) if key in call.needs}
    saved = call.result[1] if call.result else None
    return dict(zip(bits, _backward_op(*call.arguments.values(), grad, saved, sum(bits.values())), strict=True))


def _empty_gradients(call: Call) -> list[Tensor]:
    given = _differentiable(call).values()
    return empty_gradients(call.z, [each for bit, each in enumerate(given) if call.wanted >> bit & 1])


def _empty_with_planes(call: Call) -> tuple[Tensor, Tensor]:
    z, operands = call.z, operands_of(call, call.z) or call.z.dtype
    order = (z.shape[-2] + 7) // 8 * 8
    sums = torch.float32 if operands == torch.float16 else operands
    size = math.prod(z.shape[:-3]) * call.weights[1].shape[0] * order * order * (2 * operands.itemsize + sums.itemsize)
    return z.new_empty(z.shape), z.new_empty(size, dtype=torch.uint8)


def _autocast(call: Call, device: str) -> Any:
    narrow = torch.get_autocast_dtype(device)
    dtype, precision = autocast_types(call.z, narrow)
    weights = [each if place in _NORMS else cast(each, dtype) for place, each in enumerate(call.weights)]
    y = call.run(z=cast(call.z, dtype), weights=weights, precision=precision)
    of_y = torch.promote_types(call.z.dtype, narrow) if call.add_residual else narrow
    return (cast(y[0], of_y), y[1]) if isinstance(y, tuple) else cast(y, of_y)


triangle_update_op = register(
    "triangle_update",
    empty=empty_like("z"),
    gradient=_gradient,
    plain=_plain,
    batch=batched_in("z", "mask"),
    autocast=_autocast,
)
_saving_op = register(
    "triangle_update_saving",
    empty=_empty_with_planes,
    gradient=_gradient,
    plain=_plain,
    saves=["later results"],
    autocast=_autocast,
)
_backward_op = register("triangle_update_backward", empty=_empty_gradients)
