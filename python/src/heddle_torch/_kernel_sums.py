"""Sums of a Gaussian kernel over pairs of points, in memory that does not grow with the number of pairs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._batching import batched_in, broadcast_matrices
from ._call import Call
from ._casting import at_least_float32, in_float32
from ._derivatives import is_differentiated_or_batched
from ._distances import distance_backward_op, distance_op
from ._operator import register
from ._softmax import logsumexp_op, softmax_op

_METRIC = "squared_euclidean", 0.0
_PAIRS_IN_BAND = 2**24  # enough work to hide the host's time for a band's calls


def pairwise_logsumexp(p: Tensor, q: Tensor, gamma: float, bias: Tensor | None = None) -> Tensor:
    """For each point of p, the logsumexp over q of `bias - gamma * squared distance`, with no matrix stored.

    That is the logarithm of a Gaussian kernel density, or half a step of Sinkhorn's. `bias` is [..., m].
    """
    if not isinstance(gamma, (int, float, torch.SymFloat)):
        raise TypeError("gamma must be a number: to learn it, scale the points by its root")
    if bias is None:
        return kernel_sum_op(*broadcast_matrices(p, q), gamma, None)
    p, q = broadcast_matrices(p, broadcast_matrices(q, bias.unsqueeze(-1))[0])
    return kernel_sum_op(p, q, gamma, bias.expand(q.shape[:-1]))


def _exponents(squares: Tensor, gamma: float, bias: Tensor | None) -> Tensor:
    return -gamma * squares if bias is None else torch.sub(bias.unsqueeze(-2), squares, alpha=gamma)


def _plain(call: Call) -> Tensor:
    squares = distance_op(at_least_float32(call.p), at_least_float32(call.q), *_METRIC)
    return logsumexp_op(_exponents(squares, call.gamma, call.bias), -1).to(call.p.dtype)


def _zero_gradients(p: Tensor, q: Tensor, needs: Sequence[bool]) -> list[Tensor]:
    """Those of p, q and the bias. One that is not needed is empty."""
    shapes = p.shape, q.shape, q.shape[:-1]
    return [p.new_zeros(shape if need else 0) for shape, need in zip(shapes, needs, strict=True)]


@torch.library.custom_op("heddle::pairwise_logsumexp_backward", mutates_args=())
def _backward(
    grad: Tensor, p: Tensor, q: Tensor, gamma: float, bias: Tensor | None, needs: Sequence[bool]
) -> list[Tensor]:
    """Takes the matrix a band of rows at a time. As an operator, its loop stays out of a compiled graph."""
    dp, dq, dbias = _zero_gradients(p, q, needs)
    needs_p, needs_q, needs_bias = needs
    rows = max(1, _PAIRS_IN_BAND // max(1, q.shape[:-1].numel()))
    for start in range(0, p.shape[-2], rows):
        band = slice(start, start + rows)
        own = p[..., band, :]
        squares = distance_op(own, q, *_METRIC)
        weights = softmax_op(_exponents(squares, gamma, bias), -1).mul_(grad[..., band, None])
        if needs_p:
            dp[..., band, :] = distance_backward_op(own, q, squares, weights, *_METRIC)
        if needs_q:
            dq += distance_backward_op(q, own, squares.mT, weights.mT, *_METRIC)
        if needs_bias:
            dbias += weights.sum(-2)
    return [dp.mul_(-gamma), dq.mul_(-gamma), dbias]


_backward.register_fake(lambda grad, p, q, gamma, bias, needs: _zero_gradients(p, q, needs))


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor] | None:
    if is_differentiated_or_batched(grad):
        return None
    names = "p", "q", "bias"
    grad, p, q = (at_least_float32(x.detach()) for x in (grad, call.p, call.q))
    bias = None if call.bias is None else call.bias.detach().to(p.dtype)
    found = _backward(grad, p, q, call.gamma, bias, [name in call.needs for name in names])
    return dict(zip(names, found, strict=True))


kernel_sum_op = register(
    "pairwise_logsumexp",
    empty=lambda call: call.p.new_empty(call.p.shape[:-1]),
    gradient=_gradient,
    plain=_plain,
    batch=batched_in("p", "q", "bias"),
    autocast=in_float32,
)
