"""gather and scatter_add, along any axis of up to three."""

import math

import torch
from torch import Tensor

import heddle_torch as heddle

from ..case import Case, Dice, Family, Problem, Work
from ..tensors import normal, share_of_allowed


def draw(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    rank = dice.randint(1, 3)
    axis = dice.randrange(rank)
    extents = {"length" if place == axis else f"axis{place}": dice.extent(2, 1e7) for place in range(rank)}
    indices = dice.extent(max(extents["length"] / 1000, 1), extents["length"] * 1000)
    return extents | {"indices": indices}, {"form": dice.choice(["slices", "slices", "elements"])}


def shapes(case: Case) -> tuple[int, list[int], list[int]]:
    """The axis, the table's shape, and that of what is picked from it or added to it."""
    *table, indices = case.extents.values()
    axis = list(case.extents).index("length")
    return axis, table, [*table[:axis], indices, *table[axis + 1 :]]


def work(case: Case) -> Work:
    _, table, picked = shapes(case)
    in_table, moved = math.prod(table), math.prod(picked)
    touched = min(in_table, moved) if case.call == "gather" else in_table
    indices = moved if case.options["form"] == "elements" else case.extents["indices"]
    return Work((touched + moved) * case.type.itemsize + 8 * indices, unread=(in_table - touched) * case.type.itemsize)


def make_indices(case: Case, axis: int, picked: list[int]) -> Tensor:
    length, count = case.extents["length"], case.extents["indices"]
    shape = picked if case.options["form"] == "elements" else [count]
    if case.data == "random":
        return torch.randint(length, shape)
    if case.data == "skewed":
        return (length ** torch.rand(shape) - 1).long().clamp_(max=length - 1)
    if case.data == "all equal":
        return torch.full(shape, length // 2)
    order = torch.randperm(max(length, count))[:count]
    if len(shape) == 1:
        return order % length
    shifts = torch.randint(length, [1 if place == axis else extent for place, extent in enumerate(shape)])
    return (order.view(-1, *[1] * (len(shape) - axis - 1)) + shifts) % length


def build(case: Case) -> Problem:
    axis, table, picked = shapes(case)
    index = make_indices(case, axis, picked)

    def gather(x: Tensor) -> Tensor:
        return x.index_select(axis, index) if index.dim() == 1 else x.gather(axis, index)

    def scatter_add(x: Tensor) -> Tensor:
        y = x.new_zeros(table)
        return y.index_add_(axis, index, x) if index.dim() == 1 else y.scatter_add_(axis, index, x)

    if case.call == "gather":
        x = normal(case, *table)
        return Problem(
            [x],
            lambda x: heddle.gather(x, index, axis),
            gather,
            lambda y: 0 if torch.equal(y, gather(x)) else math.inf,
            atomics="backward",
        )
    x = normal(case, *picked)
    return Problem(
        [x],
        lambda x: heddle.scatter_add(x, index, axis, table[axis]),
        scatter_add,
        lambda y: share_of_allowed(y, scatter_add(x.double()), scatter_add(x.abs().float())),
        atomics="forward",
    )


FAMILY = Family(["gather", "scatter_add"], draw, work, build, data=["permutation", "random", "skewed", "all equal"])
