"""Puts the fused triangle update into other projects' models."""

import inspect
from abc import ABC
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ._gated_linear import Precision
from ._layers import LayerNormWeights, read_linear, runs_as
from ._triangle_update import triangle_update

# Each project's names for our layers. A name that two layers share holds a's outputs first, and then b's.
_OURS = ("norm_in", "a", "a_gate", "b", "b_gate", "norm_out", "out", "out_gate")
_LAYOUTS = (
    ("layer_norm_in", "linear_a_p", "linear_a_g", "linear_b_p", "linear_b_g", "layer_norm_out", "linear_z", "linear_g"),
    (
        "layer_norm_in",
        "linear_ab_p",
        "linear_ab_g",
        "linear_ab_p",
        "linear_ab_g",
        "layer_norm_out",
        "linear_z",
        "linear_g",
    ),
    ("norm_in", "p_in", "g_in", "p_in", "g_in", "norm_out", "p_out", "g_out"),
)

# Those projects' own layers. Each has a `forward` that only casts, or calls another kernel for the same formula.
_OWN_LAYERS = {"Linear", "OpenfoldLinear", "LayerNorm", "OpenFoldLayerNorm", "FusedLayerNorm"}

# The arguments of their updates after z, and the starts of those that only choose among implementations.
_ARGUMENTS = ("mask", "inplace_safe", "_add_with_inplace")
_CHOICES = ("use_", "_inplace_chunk_size", "triangle_multiplicative")

_Direction = Literal["incoming", "outgoing"]


def swap_triangle_updates(
    model: nn.Module, *, precision: Precision | None = None, recompute: bool = False
) -> list[str]:
    """Makes each triangle update in the model run `triangle_update`, in place, and returns their names.

    It knows those of Hugging Face's ESMFold, OpenFold, Protenix and Boltz. Their layers, parameters, hooks and
    `state_dict` keys stay as they are. It raises `ValueError`, and changes nothing, if it finds none.
    """
    found = {name: (module, form) for name, module in model.named_modules() if (form := _form_of(module))}
    if not found:
        raise ValueError(f"{type(model).__name__} has no triangle update of ESMFold, OpenFold, Protenix or Boltz")
    for name, (module, _) in found.items():
        if not isinstance(module, SwappedTriangleUpdate):
            _require_known_forward(name, module)
    for module, (names, direction) in found.values():
        if not isinstance(module, SwappedTriangleUpdate):
            own = {type(each) for each in module.children() if _is_own_layer(each, module)}
            arguments = tuple(inspect.signature(module.forward).parameters)
            module.__class__ = SwappedTriangleUpdate
            vars(module).update(
                layer_names=names, argument_names=arguments, direction=direction, own_classes=tuple(own)
            )
        vars(module).update(precision=precision, recompute=recompute)
    return list(found)


class SwappedTriangleUpdate(nn.Module):
    """The class that `swap_triangle_updates` gives a module. It takes the arguments of the one that it replaces."""

    layer_names: tuple[str, ...]
    argument_names: tuple[str, ...]
    direction: _Direction
    own_classes: tuple[type, ...]
    precision: Precision | None
    recompute: bool

    def forward(self, *positional: Any, **named: Any) -> Tensor:
        given = dict(zip(self.argument_names, positional, strict=False), **named)
        if len(given) != len(positional) + len(named) or not given.keys() <= set(self.argument_names):
            raise TypeError(f"this triangle update takes {', '.join(self.argument_names)}")
        z = given[self.argument_names[0]]
        layers: dict[str, Any] = {}
        for theirs in dict.fromkeys(self.layer_names):
            ours = [name for name, each in zip(_OURS, self.layer_names, strict=True) if each == theirs]
            layer = self._as_parameters(getattr(self, theirs), z)
            layers.update(zip(ours, _halves_of(layer) if len(ours) > 1 else [layer], strict=True))
        adds = bool(given.get("inplace_safe") and given.get("_add_with_inplace"))
        return triangle_update(
            z,
            layers,
            self.direction,
            given.get("mask"),
            add_residual=adds,
            precision=self.precision,
            recompute=self.recompute,
        )

    def _as_parameters(self, layer: Any, z: Tensor) -> Any:
        """Any layer but the project's own is left for `triangle_update` to read or to call."""
        if type(layer) not in self.own_classes or not runs_as(layer, type(layer)) or getattr(layer, "precision", None):
            return layer
        if isinstance(layer, nn.Linear):  # those take float32 weights with bf16 data
            return layer.weight.to(z.dtype) if z.dtype == torch.bfloat16 else layer.weight, layer.bias
        return layer if layer.weight is None else LayerNormWeights(layer.weight, layer.bias, layer.eps)


def _form_of(module: nn.Module) -> tuple[tuple[str, ...], _Direction] | None:
    """The names of its layers and its direction, if it has just the layers of a known update."""
    if isinstance(module, SwappedTriangleUpdate):
        return module.layer_names, module.direction
    layers = {name for name, child in module.named_children() if not isinstance(child, nn.Sigmoid)}
    names = next((each for each in _LAYOUTS if set(each) == layers), None)
    if names is None or [*module.parameters(recurse=False), *module.buffers(recurse=False)]:
        return None
    if hasattr(module, "_outgoing"):
        return names, "outgoing" if module._outgoing else "incoming"
    title = type(module).__name__
    if ("Outgoing" in title) == ("Incoming" in title):
        raise ValueError(f"{title} has a triangle update's layers, but neither `_outgoing` nor a direction in its name")
    return names, "outgoing" if "Outgoing" in title else "incoming"


def _require_known_forward(name: str, module: nn.Module) -> None:
    subject = f"the triangle update '{name}'"
    if "forward" in vars(module):
        raise ValueError(f"the forward of {subject} has been replaced: swap the updates before wrapping them")
    if len({_package_of(each) for each in type(module).__mro__ if each not in (nn.Module, ABC, object)}) > 1:
        raise ValueError(f"{subject} is a subclass from another package, and may compute something else")
    for argument in list(inspect.signature(module.forward).parameters)[1:]:
        if argument not in _ARGUMENTS and not argument.startswith(_CHOICES):
            raise ValueError(f"{subject} takes '{argument}', whose meaning is unknown")


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_own_layer(layer: nn.Module, owner: nn.Module) -> bool:
    """An adapter may have such a name too, but comes from another package."""
    return type(layer).__name__ in _OWN_LAYERS and _package_of(type(layer)) == _package_of(type(owner))


def _halves_of(layer: Any) -> list[Any]:
    """a's layer and b's. One that has to be called runs once, for a, which comes first."""
    if (read := read_linear(layer)) is not None:
        biases = (None, None) if read.bias is None else read.bias.chunk(2)
        return list(zip(read.weight.chunk(2), biases, strict=True))
    halves: list[Tensor] = []

    def first(x: Tensor) -> Tensor:
        halves[:] = layer(x).chunk(2, -1)
        return halves[0]

    return [first, lambda _: halves[1]]
