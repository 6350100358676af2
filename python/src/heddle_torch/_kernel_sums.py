"""Sums of a Gaussian kernel over pairs of points, in memory that does not grow with the number of pairs."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ._batching import batched_in, broadcast_matrices
from ._call import Call
from ._casting import at_least_float32, in_float32
from ._derivatives import is_differentiated_or_batched
from ._distances import distance_backward_op, distance_op
from ._matmul import exact_matmul
from ._operator import empty_with, register
from ._softmax import logsumexp_op, softmax_op

_METRIC = "squared_euclidean", 0.0
_PAIRS_IN_BAND = 2**25  # enough work to hide the host's time for a band's calls
_FEWEST_PAIRS_FOR_MOMENTS = 2**24  # they take more launches than one band


def pairwise_logsumexp(p: Tensor, q: Tensor, gamma: float, bias: Tensor | None = None) -> Tensor:
    """For each point of p, the logsumexp over q of `bias - gamma * squared distance`, with no matrix stored.

    That is the logarithm of a Gaussian kernel density, or half a step of Sinkhorn's. `bias` is [..., m].
    """
    p, q, bias = _broadcast(p, q, gamma, bias)
    return kernel_sum_op(p, q, gamma, bias)


def pairwise_gaussian(p: Tensor, q: Tensor, values: Tensor, gamma: float, bias: Tensor | None = None) -> Tensor:
    """The matrix of `exp(bias - gamma * squared distance)` times `values`, with no matrix stored.

    `values` is [..., m, c], `bias` is [..., m], and the result is [..., n, c].
    """
    p, q, bias = _broadcast(p, broadcast_matrices(q, values)[0], gamma, bias)
    return gaussian_op(p, q, broadcast_matrices(q, values)[1], gamma, bias)


def _broadcast(p: Tensor, q: Tensor, gamma: float, bias: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    if not isinstance(gamma, (int, float, torch.SymFloat)):
        raise TypeError("gamma must be a number: to learn it, scale the points by its root")
    if bias is None:
        return *broadcast_matrices(p, q), None
    p, q = broadcast_matrices(p, broadcast_matrices(q, bias.unsqueeze(-1))[0])
    return p, q, bias.expand(q.shape[:-1])


def _exponents(squares: Tensor, gamma: float, bias: Tensor | None) -> Tensor:
    return -gamma * squares if bias is None else torch.sub(bias.unsqueeze(-2), squares, alpha=gamma)


def _squares(call: Call) -> Tensor:
    return distance_op(at_least_float32(call.p), at_least_float32(call.q), *_METRIC)


def _plain_logsumexp(call: Call) -> Tensor:
    return logsumexp_op(_exponents(_squares(call), call.gamma, call.bias), -1).to(call.p.dtype)


def _plain_gaussian(call: Call) -> Tensor:
    exponents = _exponents(_squares(call).mT if call.transposed else _squares(call), call.gamma, call.bias)
    kernel = (exponents if call.shift is None else exponents - call.shift.unsqueeze(-1)).exp()
    return exact_matmul(kernel.mT if call.transposed else kernel, at_least_float32(call.values)).to(call.p.dtype)


def _zero_gradients(p: Tensor, q: Tensor, needs: Sequence[bool]) -> list[Tensor]:
    """Those of p, q and the bias. One that is not needed is empty."""
    shapes = p.shape, q.shape, q.shape[:-1]
    return [p.new_zeros(shape if need else 0) for shape, need in zip(shapes, needs, strict=True)]


def _of_band(
    grad: Tensor, p: Tensor, q: Tensor, values: Tensor | None, gamma: float, bias: Tensor | None, needs: Sequence[bool]
) -> list[Tensor]:
    """From the whole matrix."""
    squares = distance_op(p, q, *_METRIC)
    if values is None:
        weights = softmax_op(_exponents(squares, gamma, bias), -1).mul_(grad)
    else:
        weights = _exponents(squares, gamma, bias).exp_().mul_(exact_matmul(grad, values.mT))
    return [
        distance_backward_op(p, q, squares, weights, *_METRIC).mul_(-gamma) if needs[0] else p.new_empty(0),
        distance_backward_op(q, p, squares.mT, weights.mT, *_METRIC).mul_(-gamma) if needs[1] else p.new_empty(0),
        weights.sum(-2) if needs[2] else p.new_empty(0),
    ]


def _by_bands(
    grad: Tensor, p: Tensor, q: Tensor, values: Tensor | None, gamma: float, bias: Tensor | None, needs: Sequence[bool]
) -> list[Tensor]:
    """Cuts the matrices between sets if it can, and else between rows, whose parts of q's gradient must be added up."""
    pairs = p.shape[:-1].numel() * q.shape[-2]
    axis = next((axis for axis, extent in enumerate(p.shape[:-1]) if extent > 1), None)
    if pairs <= _PAIRS_IN_BAND or axis is None:
        return _of_band(grad, p, q, values, gamma, bias, needs)
    found = _zero_gradients(p, q, needs)
    step = max(1, _PAIRS_IN_BAND * p.shape[axis] // pairs)
    for start in range(0, p.shape[axis], step):
        own = (*[slice(None)] * axis, slice(start, start + step))
        other = own if axis < p.dim() - 2 else ()
        some_values, some_bias = (None if x is None else x[other] for x in (values, bias))
        parts = _by_bands(grad[own], p[own], q[other], some_values, gamma, some_bias, needs)
        for total, part, place, need in zip(found, parts, (own, other, other), needs, strict=True):
            if need:
                total[place].add_(part)
    return found


def _by_moments(
    grad: Tensor, p: Tensor, q: Tensor, values: Tensor | None, gamma: float, bias: Tensor | None, needs: Sequence[bool]
) -> list[Tensor]:
    """For one column of values. A pass each way sums the other set's weights, and its weighted coordinates."""
    centre = q[..., :: (q.shape[-2] - 1) // 2, :].sort(-2).values[..., 1:2, :].nan_to_num(0, 0, 0)
    these, those = (functional.pad(x - centre, (0, 1), value=1) for x in (p, q))

    def pull(moments: Tensor, own: Tensor) -> Tensor:
        return 2 * gamma * (moments[..., :-1] - moments[..., -1:] * own[..., :-1])

    found = _zero_gradients(p, q, (False,) * 3)
    shift = kernel_sum_op(p, q, gamma, bias).nan_to_num(math.nan, math.inf, 0) if values is None else None
    if needs[0] or values is None:
        moments = gaussian_op(p, q, those if values is None else those * values, gamma, bias, shift)
        if values is None:  # the rounding of a large shift would scale the whole row
            grad = grad / moments[..., -1:].masked_fill(moments[..., -1:] == 0, 1)
        found[0] = pull(moments * grad, these) if needs[0] else found[0]
    if needs[1] or needs[2]:
        moments = gaussian_op(q, p, these * grad, gamma, bias, shift, True)
        moments = moments if values is None else moments * values
        found[1] = pull(moments, those) if needs[1] else found[1]
        found[2] = moments[..., -1] if needs[2] else found[2]
    return [each.clone(memory_format=torch.contiguous_format) for each in found]


@torch.library.custom_op("heddle::kernel_sum_backward", mutates_args=())
def _backward(
    grad: Tensor, p: Tensor, q: Tensor, values: Tensor | None, gamma: float, bias: Tensor | None, needs: Sequence[bool]
) -> list[Tensor]:
    """That of the logsumexp if there are no values. As an operator, its loop stays out of a compiled graph."""
    is_large = p.shape[:-1].numel() * q.shape[-2] >= _FEWEST_PAIRS_FOR_MOMENTS and min(p.shape[-2], q.shape[-2]) > 32
    method = _by_moments if is_large and p.shape[-1] <= 3 and grad.shape[-1] == 1 else _by_bands
    return method(grad, p, q, values, gamma, bias, needs)


_backward.register_fake(lambda grad, p, q, values, gamma, bias, needs: _zero_gradients(p, q, needs))


def _gradients(call: Call, grad: Tensor, values: Tensor | None) -> dict[str, Tensor]:
    names = "p", "q", "bias"
    grad, p, q = (at_least_float32(x.detach()) for x in (grad, call.p, call.q))
    values, bias = (None if x is None else x.detach().to(p.dtype) for x in (values, call.bias))
    needs = [name in call.needs for name in names]
    found = dict(zip(names, _backward(grad, p, q, values, call.gamma, bias, needs), strict=True)) if any(needs) else {}
    if "values" in call.needs:
        found["values"] = gaussian_op(q, p, grad, call.gamma, bias, None, True)
    return found


def _logsumexp_gradient(call: Call, grad: Tensor) -> dict[str, Tensor] | None:
    return None if is_differentiated_or_batched(grad) else _gradients(call, grad.unsqueeze(-1), None)


def _gaussian_gradient(call: Call, grad: Tensor) -> dict[str, Tensor] | None:
    is_plain = is_differentiated_or_batched(grad) or call.shift is not None or call.transposed
    return None if is_plain else _gradients(call, grad, call.values)


kernel_sum_op = register(
    "pairwise_logsumexp",
    empty=lambda call: call.p.new_empty(call.p.shape[:-1]),
    gradient=_logsumexp_gradient,
    plain=_plain_logsumexp,
    batch=batched_in("p", "q", "bias"),
    autocast=in_float32,
)
gaussian_op = register(
    "pairwise_gaussian",
    empty=lambda call: empty_with(call.p, -1, call.values.shape[-1]),
    gradient=_gaussian_gradient,
    plain=_plain_gaussian,
    batch=batched_in("p", "q", "values", "bias", "shift"),
    autocast=in_float32,
)
