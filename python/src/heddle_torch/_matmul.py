"""The product that gradients use, which neither TF32 nor autocast makes less exact. Its batch axes must be alike."""

from torch import Tensor

from ._batching import batched_in
from ._call import Call
from ._derivatives import linear_in
from ._operator import empty_with, register


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    return {
        "a": exact_matmul(grad, call.b.mT) if "a" in call.needs else None,
        "b": exact_matmul(call.a.mT, grad) if "b" in call.needs else None,
    }


exact_matmul = register(
    "exact_matmul",
    empty=lambda call: empty_with(call.a, -1, call.b.shape[-1]),
    gradient=_gradient,
    tangent=linear_in("a", "b"),
    saves_for={"a": ["b"], "b": ["a"]},
    batch=batched_in("a", "b"),
    autocast=lambda call, device: call.run(),
)
