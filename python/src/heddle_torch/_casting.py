"""Rules for autocast. Each gives an operator the result types of the PyTorch operator that it replaces."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._call import Call

# Given the device's type too, runs the call.
CastRule = Callable[[Call, str], Any]


def cast(x: Any, dtype: torch.dtype) -> Any:
    """Converts what autocast may: a floating-point tensor that is not float64."""
    is_eligible = isinstance(x, Tensor) and x.is_floating_point() and x.dtype != torch.float64
    return x.to(dtype) if is_eligible else x


def at_least_float32(x: Tensor) -> Tensor:
    return cast(x, torch.float32)


def in_float32(call: Call, device: str) -> Any:
    return call.run(**{name: at_least_float32(x) for name, x in call.arguments.items()})


def in_float32_on_gpu(call: Call, device: str) -> Any:
    return in_float32(call, device) if device == "cuda" else call.run()


def autocast_kernel(bind: Callable[[Sequence[Any]], Call], rule: CastRule, device: str) -> Callable[..., Any]:
    def kernel(*given: Any) -> Any:
        with torch._C._DisableAutocast():
            return rule(bind(given), device)

    return kernel
