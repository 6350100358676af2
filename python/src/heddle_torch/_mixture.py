"""Gaussian mixtures: weights of [k], means of [k, d], and the Cholesky factors of the covariances, [k, d, d].

For diagonal covariances the factors are [k, d], the standard deviations.
"""

import math

import torch
from torch import Tensor

from ._batching import batched_in
from ._call import Call
from ._casting import in_float32
from ._cholesky import identity_like, log_determinant_op, triangular_solve_op
from ._derivatives import is_differentiated_or_batched
from ._matmul import exact_matmul
from ._operator import empty_with, register
from ._softmax import logsumexp_op, softmax_op

_INPUTS = ("points", "weights", "means", "factors")


def mixture_log_likelihood(points: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    """The log-density of each point of [..., d]."""
    return log_likelihood_op(points, weights, means, factors)


def mixture_responsibilities(points: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
    """Each component's share of each point, as [..., k], and the points' log-densities."""
    return responsibilities_op(points, weights, means, factors)


def mixture_labels(points: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    """Each point's likeliest component, or -1 if none has any density there."""
    return labels_op(points, weights, means, factors)


def mixture_statistics(
    points: Tensor, weights: Tensor, means: Tensor, factors: Tensor, sample_weights: Tensor | None = None
) -> Tensor:
    """The first half of an EM step on points of [n, d]: float64 sums, which add up over batches and ranks."""
    return statistics_op(points, weights, means, factors, sample_weights)


def mixture_update(
    statistics: Tensor, weights: Tensor, means: Tensor, factors: Tensor, *, regularization: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """The second half: the new weights, means and factors. `regularization` is added to each covariance's diagonal."""
    return update_op(statistics, weights, means, factors, regularization)


def mixture_em_step(
    points: Tensor,
    weights: Tensor,
    means: Tensor,
    factors: Tensor,
    sample_weights: Tensor | None = None,
    *,
    regularization: float = 1e-6,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The new weights, means and factors, and the points' total log-likelihood under the old ones."""
    statistics = statistics_op(points, weights, means, factors, sample_weights)
    return *update_op(statistics, weights, means, factors, regularization), statistics[0]


def _log_terms(call: Call) -> Tensor:
    """The logarithm of each component's weight times its density, as [..., k]."""
    components, dimensions = call.means.shape
    leading = call.points.shape[:-1]
    offsets = call.points.reshape(math.prod(leading), dimensions) - call.means[:, None]
    if call.factors.dim() == 2:
        whitened, log_determinants = offsets / call.factors[:, None], 2 * call.factors.log().sum(-1)
    else:
        whitened = exact_matmul(offsets, triangular_solve_op(call.factors, identity_like(call.factors), False).mT)
        log_determinants = log_determinant_op(call.factors)
    has_weight = call.weights > 0  # the slope of log(0) would make every gradient NaN
    log_weights = call.weights.where(has_weight, 1).log().where(has_weight, -math.inf)
    constants = log_weights - (log_determinants + dimensions * math.log(2 * math.pi)) / 2
    return (constants - whitened.square().sum(-1).T / 2).reshape(*leading, components)


def _plain_responsibilities(call: Call) -> tuple[Tensor, Tensor]:
    terms = _log_terms(call)
    return softmax_op(terms, -1), logsumexp_op(terms, -1)


def _gradient(call: Call, grad: Tensor | None, of_shares: Tensor | None = None) -> dict[str, Tensor] | None:
    if any(each is not None and is_differentiated_or_batched(each) for each in (grad, of_shares)):
        return None
    grad = call.points.new_zeros(call.points.shape[:-1]) if grad is None else grad
    wants = "points" in call.needs, any(name in call.needs for name in _INPUTS[1:])
    found = _backward_op(call.points, call.weights, call.means, call.factors, grad, of_shares, *wants)
    return dict(zip(_INPUTS, found, strict=True))


def _empty_gradients(call: Call) -> tuple[Tensor, ...]:
    wanted = zip(_INPUTS, [call.wants_points, *[call.wants_parameters] * 3], strict=True)
    return tuple(call.points.new_empty(call.arguments[name].shape if is_wanted else 0) for name, is_wanted in wanted)


def _empty_scores(call: Call, dtype: torch.dtype | None = None) -> Tensor:
    return call.points.new_empty(call.points.shape[:-1], dtype=dtype)


def _empty_statistics(call: Call) -> Tensor:
    components, dimensions = call.means.shape
    each = 2 * dimensions + 1 if call.factors.dim() == 2 else (dimensions + 1) * (dimensions + 2) // 2
    return call.points.new_empty(2 + components * each, dtype=torch.float64)


_backward_op = register("mixture_backward", empty=_empty_gradients)
log_likelihood_op = register(
    "mixture_log_likelihood",
    empty=_empty_scores,
    gradient=_gradient,
    plain=lambda call: logsumexp_op(_log_terms(call), -1),
    batch=batched_in("points"),
    autocast=in_float32,
)
responsibilities_op = register(
    "mixture_responsibilities",
    empty=lambda call: (empty_with(call.points, -1, call.weights.numel()), _empty_scores(call)),
    gradient=lambda call, _: _gradient(call, call.grads[1], call.grads[0]),
    plain=_plain_responsibilities,
    batch=batched_in("points"),
    autocast=in_float32,
)
labels_op = register(
    "mixture_labels",
    empty=lambda call: _empty_scores(call, torch.int64),
    plain=lambda call: (),
    batch=batched_in("points"),
    autocast=in_float32,
)
statistics_op = register("mixture_statistics", empty=_empty_statistics, autocast=in_float32)
update_op = register(
    "mixture_update",
    empty=lambda call: tuple(x.new_empty(x.shape) for x in (call.weights, call.means, call.factors)),
    autocast=in_float32,
)
