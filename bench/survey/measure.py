"""Checks and times one case."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

import heddle_torch as heddle

from .case import Case, Family, Problem
from .stopwatch import SLOW
from .tensors import share_of_allowed_norm

Stopwatch = Callable[[Callable[[], object]], float]

MOST_FOR_BACKWARD = 2**30  # elements of the largest tensor
MOST_FOR_CHECKED_BACKWARD = 2**26  # since the check runs in double
# What a gradient's norm may be off by. In float and double that is mostly cancellation, in either library.
GRADIENT_ROUNDINGS = {torch.float16: 8, torch.bfloat16: 8, torch.float32: 2**10, torch.float64: 2**26}


@dataclass
class Measurement:
    """Times are in µs, by direction. An absent one was not measured, and an infinite one ran out of memory."""

    family: str
    seed: int
    number: int
    case: str
    is_large: bool
    limit: float
    ours: dict[str, float] = field(default_factory=dict)
    theirs: dict[str, float] = field(default_factory=dict)
    atomics: str = ""
    errors: dict[str, float] = field(default_factory=dict)  # as shares of what is allowed
    steps: dict[str, float] = field(default_factory=dict)  # by how much a small change raises time over limit
    data_steps: dict[str, float] = field(default_factory=dict)  # the same for awkward data
    is_spatial: bool = False
    failure: str = ""


class Surveyor:
    def __init__(self, family: Family, watch: Stopwatch, compiles: bool) -> None:
        self.family, self.watch, self.compiles = family, watch, compiles

    def measure(self, case: Case, found: Measurement) -> None:
        problem = self._build(case, found)
        found.atomics, found.is_spatial = problem.atomics, self.family.is_spatial
        found.errors["forward"] = problem.error(problem.ours(*problem.inputs))
        found.ours["forward"] = self.watch(partial(problem.ours, *problem.inputs))
        if self.compiles:
            torch.compiler.reset()
            peer = torch.compile(problem.eager, dynamic=False)
        else:
            peer = problem.eager
        with suppress(torch.OutOfMemoryError):
            found.theirs["forward"] = self._time(partial(peer, *problem.inputs))

        work = self.family.work(case)
        largest = max(work.largest, (work.bytes + work.unread) / case.type.itemsize)
        if problem.has_gradient and largest <= MOST_FOR_BACKWARD:
            self._measure_backward(problem, found, problem.has_unique_gradient and largest <= MOST_FOR_CHECKED_BACKWARD)
        del problem, peer
        if found.ours["forward"] < SLOW:
            self._measure_steps(case, found)
        heddle.synchronize()

    def _build(self, case: Case, found: Measurement) -> Problem:
        torch.manual_seed(1000 * found.seed + found.number)
        return self.family.build(case)

    def _time(self, call: Callable[[], object]) -> float:
        call()
        return self.watch(call)

    def _measure_backward(self, problem: Problem, found: Measurement, checks: bool) -> None:
        try:
            backward, grad = _backward_of(problem.ours, problem.inputs)
            gradients = backward()
            found.ours["backward"] = self.watch(backward)
        except torch.OutOfMemoryError:
            found.ours["backward"] = torch.inf
        else:
            if checks:
                found.errors["backward"] = _error_of_gradients(problem, gradients, grad)
            del backward, grad, gradients
        peer = partial(checkpoint, problem.eager, use_reentrant=False) if problem.recomputes else problem.eager
        with suppress(torch.OutOfMemoryError):
            found.theirs["backward"] = self._time(_backward_of(peer, problem.inputs)[0])

    def _measure_steps(self, case: Case, found: Measurement) -> None:
        def growth_to(other: Case) -> float:
            problem = self._build(other, found)
            time = self._time(partial(problem.ours, *problem.inputs))
            return time / self.family.work(other).limit(other.dtype) / (found.ours["forward"] / found.limit)

        # The step is always from an even extent to an odd one, since that is where alignment is lost.
        for name, extent in case.extents.items():
            if extent >= 16:
                growth = growth_to(case.with_extent(name, extent ^ 1))
                found.steps[f"{name} {extent & ~1} to {extent | 1}"] = 1 / growth if extent % 2 else growth
        if case.data != self.family.data[0]:
            found.data_steps[f"{self.family.data[0]} to {case.data}"] = 1 / growth_to(
                replace(case, data=self.family.data[0])
            )


def _error_of_gradients(problem: Problem, gradients: Sequence[Tensor], grad: Tensor) -> float:
    """A gradient whose terms cancel cannot keep its relative accuracy, so twice PyTorch's own error is allowed too."""
    reference = problem.reference or problem.eager
    expected = _backward_of(reference, [x.double() for x in problem.inputs], grad.double())[0]()

    def errors(found: Sequence[Tensor]) -> list[float]:
        return [share_of_allowed_norm(x, y, GRADIENT_ROUNDINGS[x.dtype]) for x, y in zip(found, expected, strict=True)]

    ours = errors(gradients)
    if max(ours) <= 1:
        return max(ours)
    theirs = errors(_backward_of(problem.eager, problem.inputs, grad)[0]())
    return max(own / (max(2 * other, 1) if other < torch.inf else 1) for own, other in zip(ours, theirs, strict=True))


def _backward_of(
    call: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor | None = None
) -> tuple[Callable[[], Sequence[Tensor]], Tensor]:
    """A backward pass that can be repeated, and the gradient that it starts from."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    y = call(*inputs)
    grad = torch.randn_like(y) if grad is None else grad
    return partial(torch.autograd.grad, y, inputs, grad, retain_graph=True), grad
