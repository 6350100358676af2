"""Factors, solves and inverses of many small matrices."""

from collections.abc import Callable

import torch
from torch import Tensor

import heddle_torch as heddle

from ..case import Case, Dice, Family, Problem, Work
from ..tensors import factors, laid_out, sample, share_of_allowed


def draw(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    extents = {"matrices": dice.extent(256, 1e8), "order": dice.extent(2, 256)}
    if not call.endswith("solve"):
        return extents, {}
    return extents | {"sides": dice.extent(1, extents["order"])}, {"factor": dice.choice(["own", "own", "shared"])}


def work(case: Case) -> Work:
    matrices, order = case.extents["matrices"], case.extents["order"]
    if "sides" not in case.extents:
        operations = order**3 * (1 if case.call == "cholesky" else 2) / 3
        return Work(2 * matrices * order**2 * case.type.itemsize, matrices * operations)
    elements = matrices * order * case.extents["sides"]
    in_factors = (1 if case.options["factor"] == "shared" else matrices) * order**2
    operations = elements * order * (2 if case.call == "cholesky_solve" else 1)
    return Work((in_factors + 2 * elements) * case.type.itemsize, operations, largest=matrices * order**2)


def solve(factor: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, b, upper=False)


def solve_twice(factor: Tensor, b: Tensor) -> Tensor:
    """torch.cholesky_solve and cholesky_inverse may loop over a batch."""
    return torch.linalg.solve_triangular(factor.mT, solve(factor, b), upper=True)


EAGER: dict[str, Callable[..., Tensor]] = {
    "cholesky": lambda a: torch.linalg.cholesky_ex(a)[0],
    "triangular_solve": solve,
    "cholesky_solve": solve_twice,
    "cholesky_inverse": lambda factor: solve_twice(factor, torch.eye(factor.shape[-1], dtype=factor.dtype)),
}


def build(case: Case) -> Problem:
    matrices, order = case.extents["matrices"], case.extents["order"]
    lower = factors(1 if case.options.get("factor") == "shared" else matrices, order, case.type)
    inputs = [laid_out(lower + lower.mT if case.call == "cholesky" else lower, case)]
    if "sides" in case.extents:
        inputs.append(torch.randn(matrices, order, case.extents["sides"], dtype=case.type))
    ours = (lambda a: heddle.cholesky(a)[0]) if case.call == "cholesky" else getattr(heddle, case.call)

    def error(y: Tensor) -> float:
        some = sample(matrices, 1024)
        expected = EAGER[case.call](*(x[some % len(x)].double() for x in inputs))
        return share_of_allowed(y[some], expected, expected.abs().amax((1, 2), keepdim=True))

    # PyTorch spreads the gradient of a factorisation over both triangles.
    return Problem(inputs, ours, EAGER[case.call], error, has_unique_gradient=case.call != "cholesky")


FAMILY = Family(list(EAGER), draw, work, build, ["float32", "float64"])
