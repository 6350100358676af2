"""Reads the parameters of norms and linear layers, but only where those say all that the layer does."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.nn import functional
from torch.nn.modules import module as all_modules

from ._casting import at_least_float32

Layer = Callable[[Tensor], Tensor]


class LayerNormWeights(NamedTuple):
    """A LayerNorm over the last axis, as plain tensors."""

    weight: Tensor | None
    bias: Tensor | None = None
    eps: float = 1e-5


class RMSNormWeights(NamedTuple):
    """An RMSNorm over the last axis, as plain tensors."""

    weight: Tensor | None
    eps: float = 1e-5


NormLike = Layer | LayerNormWeights | RMSNormWeights | None
LinearLike = Layer | Tensor | tuple[Tensor, Tensor | None]


class Norm(NamedTuple):
    """A norm as the operators take it. Applying it runs PyTorch's."""

    kind: str
    weight: Tensor | None = None
    bias: Tensor | None = None
    eps: float = 0.0

    def apply(self, x: Tensor) -> Tensor:
        if self.kind == "none":
            return x
        dtype = x.dtype
        for parameter in (self.weight, self.bias):
            dtype = dtype if parameter is None else torch.promote_types(dtype, parameter.dtype)
        weight, bias = (None if each is None else each.to(dtype) for each in (self.weight, self.bias))
        if self.kind == "rms":  # on a GPU, rms_norm misreads a symbolic width
            return functional.rms_norm(x.to(dtype), [int(x.shape[-1])], weight, self.eps).to(x.dtype)
        return _layer_norm(x.to(dtype), weight, bias, self.eps).to(x.dtype)


class Linear(NamedTuple):
    """A linear layer likewise. With `operands`, the product takes and gives that type."""

    weight: Tensor
    bias: Tensor | None = None
    operands: torch.dtype | None = None

    def apply(self, x: Tensor) -> Tensor:
        dtype = self.operands or self.weight.dtype
        return functional.linear(x.to(dtype), self.weight.to(dtype), None if self.bias is None else self.bias.to(dtype))


def read_norm(layer: Any, x: Tensor) -> Norm | None:
    """The norm's parameters for data of x's type, or None if it has to be called."""
    if layer is None or runs_as(layer, nn.Identity):
        return Norm("none")
    if isinstance(layer, RMSNormWeights):
        norm = Norm("rms", layer.weight, None, layer.eps)
    elif runs_as(layer, nn.LayerNorm) and len(layer.normalized_shape) == 1:
        norm = Norm("layer", _weight_or_ones(layer, x), layer.bias, layer.eps)
    elif runs_as(layer, nn.RMSNorm) and len(layer.normalized_shape) == 1:
        eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if layer.eps is None else layer.eps
        norm = Norm("rms", _weight_or_ones(layer, x), None, eps)
    elif _is_callable(layer):
        return None
    elif all(hasattr(layer, name) for name in LayerNormWeights._fields):
        norm = Norm("layer", layer.weight, layer.bias, layer.eps)
    else:
        raise TypeError(
            f"a norm must be a module, LayerNormWeights, RMSNormWeights or None, not {type(layer).__name__}"
        )
    return norm if _are_plain(layer, norm.weight, norm.bias) else None


def read_linear(layer: Any) -> Linear | None:
    """The layer's parameters, or None if it has to be called."""
    if _is_callable(layer) and not runs_as(layer, nn.Linear):
        return None
    if isinstance(layer, Tensor):
        linear = Linear(layer)
    elif hasattr(layer, "weight") and hasattr(layer, "bias"):
        linear = Linear(layer.weight, layer.bias)
    elif isinstance(layer, (tuple, list)) and len(layer) == 2:
        linear = Linear(layer[0], layer[1])
    else:
        raise TypeError(f"a linear layer must be a module, a weight or (weight, bias), not {type(layer).__name__}")
    return linear if _are_plain(layer, linear.weight, linear.bias) else None


def unfused(subject: str, layers: dict[str, Any], read: list[Norm | Linear | None]) -> list[Layer]:
    """The layers as functions, with a warning that names those which could not be read."""
    if not torch.compiler.is_compiling():
        culprits = ", ".join(name for name, each in zip(layers, read, strict=True) if each is None)
        message = f"{subject} calls its layers one by one, which is slow, since these are not plain: {culprits}"
        warnings.warn(message, stacklevel=3)
    return [layer if each is None else each.apply for layer, each in zip(layers.values(), read, strict=True)]


def _layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """PyTorch's own has wrong second derivatives through forward mode, and for a bias with no weight."""
    if forward_ad._current_level < 0 and (weight is not None or bias is None):
        return functional.layer_norm(x, x.shape[-1:], weight, bias, eps)
    variance, mean = torch.var_mean(at_least_float32(x), -1, correction=0, keepdim=True)
    n = (x - mean) * (variance + eps).rsqrt()
    return n * (1 if weight is None else weight) + (0 if bias is None else bias)


def unit_weight(shape: Sequence[int], x: Tensor) -> Tensor:
    """Under vmap, x.new_ones would make one for each member."""
    return torch.ones(shape, dtype=x.dtype, device=x.device)


def _weight_or_ones(norm: nn.LayerNorm | nn.RMSNorm, x: Tensor) -> Tensor:
    weight: Tensor | None = norm.weight
    return unit_weight(norm.normalized_shape, x) if weight is None else weight


def _is_callable(layer: Any) -> bool:
    """A module with no `forward` only holds parameters."""
    return callable(layer) and not _has_forward_of(layer, nn.Module)


def _has_forward_of(layer: Any, kind: type[nn.Module]) -> bool:
    return (
        isinstance(layer, kind)
        and type(layer).forward is kind.forward
        and type(layer).__call__ is nn.Module.__call__
        and "forward" not in layer.__dict__
    )


def runs_as(layer: Any, kind: type[nn.Module]) -> bool:
    """Whether calling the layer runs that class's `forward` and nothing else. A parametrisation passes."""
    return _has_forward_of(layer, kind) and not (
        layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or all_modules._global_forward_hooks
        or all_modules._global_forward_pre_hooks
        or all_modules._global_backward_hooks
        or all_modules._global_backward_pre_hooks
    )


def _are_plain(layer: Any, *parameters: Any) -> bool:
    """A subclass of Tensor may be quantised or sharded. Tracing has two that are neither."""
    for each in parameters:
        is_dense = type(each) in (Tensor, nn.Parameter, FakeTensor, FunctionalTensor) and each.layout == torch.strided
        if each is not None and not (is_dense and each.is_floating_point()):
            if _is_callable(layer):
                return False
            kind = f"{type(each).__name__} of {each.dtype}" if isinstance(each, Tensor) else type(each).__name__
            raise TypeError(f"a parameter must be a plain floating-point tensor, not {kind}: pass its module")
    return True
