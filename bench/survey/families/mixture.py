"""Scoring and fitting Gaussian mixtures with full covariances."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

import heddle_torch as heddle

from ..case import EXPONENTIAL, Case, Dice, Family, Problem, Work
from ..tensors import factors, laid_out, sample, share_of_allowed

REGULARIZATION = 1e-2
CHUNK = 2**27  # elements of PyTorch's temporaries


def draw(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    return {"points": dice.extent(1e3, 1e7), "dimensions": dice.extent(1, 512), "components": dice.extent(2, 4096)}, {}


def work(case: Case) -> Work:
    points, dimensions, components = case.extents.values()
    parameters, terms = components * (dimensions**2 + dimensions + 1), points * components
    written = {"log_likelihood": points, "responsibilities": points + terms, "em_step": parameters}[case.call]
    products = terms * dimensions**2 * (2 if case.call == "em_step" else 1)
    elements = points * dimensions + parameters + written
    return Work(elements * case.type.itemsize, products, terms * (2 * dimensions + EXPONENTIAL), terms * dimensions)


def chunks(points: Tensor, weights: Tensor, means: Tensor, lower: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """For some points at a time, their offsets from each mean, and the logarithms of weight times density."""
    dimensions = means.shape[1]
    inverses = torch.linalg.solve_triangular(lower, torch.eye(dimensions, dtype=lower.dtype), upper=False)
    constants = weights.log() - lower.diagonal(0, 1, 2).log().sum(1) - dimensions * math.log(2 * math.pi) / 2
    for some in points.split(max(CHUNK // means.numel(), 1)):
        offsets = some - means[:, None]
        yield offsets, constants[:, None] - (offsets @ inverses.mT).square().sum(2) / 2


def joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def log_likelihood(*given: Tensor) -> Tensor:
    return joined([terms.logsumexp(0) for _, terms in chunks(*given)])


def responsibilities(*given: Tensor) -> Tensor:
    return joined([terms.softmax(0).T for _, terms in chunks(*given)])


def em_step(points: Tensor, weights: Tensor, means: Tensor, lower: Tensor) -> Tensor:
    """The new factors."""
    mass, first, second = map(torch.zeros_like, (weights, means, lower))
    for offsets, terms in chunks(points, weights, means, lower):
        shares = terms.softmax(0)
        weighted = offsets * shares[..., None]
        mass, first, second = mass + shares.sum(1), first + weighted.sum(1), second + weighted.mT @ offsets
    shifts = first / mass[:, None]
    covariances = second / mass[:, None, None] - shifts[:, :, None] * shifts[:, None]
    return torch.linalg.cholesky_ex(covariances + REGULARIZATION * torch.eye(means.shape[1], dtype=means.dtype))[0]


EAGER: dict[str, Callable[..., Tensor]] = {
    "log_likelihood": log_likelihood,
    "responsibilities": responsibilities,
    "em_step": em_step,
}


def build(case: Case) -> Problem:
    count, dimensions, components = case.extents.values()
    # The components overlap, so that each has a share of many points.
    weights = torch.randn(components, dtype=case.type).softmax(0)
    means = torch.randn(components, dimensions, dtype=case.type) / dimensions**0.5
    points = laid_out(torch.randn(count, dimensions, dtype=case.type), case)
    inputs = [points, weights, means, factors(components, dimensions, case.type)]
    eager = EAGER[case.call]

    def ours(*given: Tensor) -> Tensor:
        if case.call == "em_step":
            return heddle.mixture_em_step(*given, regularization=REGULARIZATION)[2]
        if case.call == "responsibilities":
            return heddle.mixture_responsibilities(*given)[0]
        return heddle.mixture_log_likelihood(*given)

    def error(y: Tensor) -> float:
        some = slice(None) if case.call == "em_step" else sample(count, 256)
        expected = eager(points[some].double(), *(x.double() for x in inputs[1:]))
        # The logarithms are about as large as the number of dimensions.
        return share_of_allowed(y[some], expected, (dimensions + 4) * (expected if eager is responsibilities else 1))

    return Problem(inputs, ours, eager, error, has_gradient=case.call != "em_step", recomputes=True)


FAMILY = Family(list(EAGER), draw, work, build, ["float32", "float64"])
