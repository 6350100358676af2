"""logsumexp and the softmaxes, along any axis of up to four."""

import math

import torch
from torch import Tensor

import heddle_torch as heddle

from ..case import Case, Dice, Family, Problem, Work
from ..tensors import normal, share_of_allowed


def draw(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    rank = dice.randint(1, 4)
    axis = dice.randrange(rank)
    return {"length" if place == axis else f"axis{place}": dice.extent(2, 1e7) for place in range(rank)}, {}


def work(case: Case) -> Work:
    elements = math.prod(case.extents.values())
    written = elements / case.extents["length"] if case.call == "logsumexp" else elements
    return Work((elements + written) * case.type.itemsize)


def build(case: Case) -> Problem:
    axis = list(case.extents).index("length")
    ours, theirs = getattr(heddle, case.call), getattr(torch, case.call)
    x = normal(case, *case.extents.values())

    def error(y: Tensor) -> float:
        wide = x.double()
        totals = wide.logsumexp(axis, keepdim=True)
        if case.call == "logsumexp":
            return share_of_allowed(y, totals.squeeze(axis), 1)
        logarithms = wide - totals
        if case.call == "log_softmax":
            return share_of_allowed(y, logarithms, 1)
        return share_of_allowed(y, logarithms.exp_(), logarithms)

    return Problem([x], lambda x: ours(x, axis), lambda x: theirs(x, axis), error)


FAMILY = Family(["logsumexp", "softmax", "log_softmax"], draw, work, build)
