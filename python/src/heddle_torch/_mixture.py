"""Gaussian mixtures: weights of [k], means of [k, d], and the Cholesky factors of the covariances, [k, d, d]."""

import math

import torch
from torch import Tensor

from ._batching import batched_in
from ._call import Call
from ._casting import in_float32
from ._cholesky import identity_like, log_determinant_op, triangular_solve_op
from ._matmul import exact_matmul
from ._operator import empty_with, register
from ._softmax import logsumexp_op, softmax_op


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
    whitened = exact_matmul(offsets, triangular_solve_op(call.factors, identity_like(call.factors), False).mT)
    has_weight = call.weights > 0  # the slope of log(0) would make every gradient NaN
    log_weights = call.weights.where(has_weight, 1).log().where(has_weight, -math.inf)
    constants = log_weights - (log_determinant_op(call.factors) + dimensions * math.log(2 * math.pi)) / 2
    return (constants - whitened.square().sum(-1).T / 2).reshape(*leading, components)


def _plain_responsibilities(call: Call) -> tuple[Tensor, Tensor]:
    terms = _log_terms(call)
    return softmax_op(terms, -1), logsumexp_op(terms, -1)


def _empty_scores(call: Call, dtype: torch.dtype | None = None) -> Tensor:
    return call.points.new_empty(call.points.shape[:-1], dtype=dtype)


def _empty_statistics(call: Call) -> Tensor:
    components, dimensions = call.means.shape
    return call.points.new_empty(2 + components * ((dimensions + 1) * (dimensions + 2) // 2), dtype=torch.float64)


log_likelihood_op = register(
    "mixture_log_likelihood",
    empty=_empty_scores,
    plain=lambda call: logsumexp_op(_log_terms(call), -1),
    batch=batched_in("points"),
    autocast=in_float32,
)
responsibilities_op = register(
    "mixture_responsibilities",
    empty=lambda call: (empty_with(call.points, -1, call.weights.numel()), _empty_scores(call)),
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
