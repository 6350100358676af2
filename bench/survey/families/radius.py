"""The pairs of points within a cutoff."""

import torch
from torch import Tensor
from torch.nn import functional

import heddle_torch as heddle

from ..case import Case, Dice, Family, Problem, Work
from ..tensors import laid_out, sample

MOST_POINTS = 1e7
MOST_PAIRS = 2**30  # that PyTorch is given to hold at once
WITH_DISPLACEMENTS = "radius_graph with displacements"


def draw(dice: Dice, _call: str) -> tuple[dict[str, int], dict[str, str]]:
    sets = dice.one_or_extent(1e4)
    points = dice.extent(max(100 / sets, 10), MOST_POINTS / sets)
    neighbors = dice.extent(min(4, points // 2), min(200, points // 2))
    return {"sets": sets, "points": points, "dimensions": dice.randint(1, 3), "neighbors": neighbors}, {}


def work(case: Case) -> Work:
    sets, points, dimensions, neighbors = case.extents.values()
    vector = dimensions * case.type.itemsize
    return Work(sets * points * (vector + neighbors * (16 + vector * (case.call == WITH_DISPLACEMENTS))))


def make_points(case: Case) -> Tensor:
    sets, points, dimensions, _ = case.extents.values()
    x = torch.rand(sets, points, dimensions, dtype=case.type)
    if case.data == "a surface" and dimensions > 1:
        x = functional.normalize(torch.randn_like(x), dim=-1)
    elif case.data == "clusters":
        x = torch.randn_like(x).mul_(0.01).add_(torch.rand(32, dimensions)[torch.randint(32, (points,))])
    elif case.data == "one far outlier":
        x[:, points // 2] += 1e6
    return laid_out(x.flatten(0, 1), case)


def distances(rows: Tensor, x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows.double()[:, None] - x, dim=-1)


def build(case: Case) -> Problem:
    sets, points, _, neighbors = case.extents.values()
    x = make_points(case)
    batch = None if sets == 1 else torch.arange(sets).repeat_interleave(points)
    # The cutoff gives some rows of the first set as many neighbours as were drawn, on average.
    rows = sample(points, max(2**25 // points, 8) if points > 2**17 else 256)
    least = distances(x[rows], x[:points]).flatten().topk(len(rows) * (neighbors + 1), largest=False, sorted=False)[0]
    r = max(float(least.max()), 1e-30)
    has_displacements = case.call == WITH_DISPLACEMENTS

    def ours(x: Tensor) -> Tensor:
        found = heddle.radius_graph(x, r, batch, batch_size=sets, geometry=has_displacements)
        return found[1] if has_displacements else found

    def eager(x: Tensor) -> Tensor:
        if sets * points**2 > MOST_PAIRS:
            raise torch.OutOfMemoryError
        each = x.unflatten(0, (sets, points))
        is_near = torch.cdist(each.detach(), each.detach(), compute_mode="use_mm_for_euclid_dist") < r
        is_near.diagonal(0, 1, 2).fill_(False)
        centres, columns = is_near.flatten(0, 1).nonzero().unbind(1)
        if sets > 1:
            columns = columns + centres // points * points
        return x[columns] - x[centres] if has_displacements else torch.stack([columns, centres])

    def error(y: Tensor) -> float:
        """Only a pair within a few roundings of the cutoff may fall on either side."""
        edge_index = heddle.radius_graph(x, r, batch, batch_size=sets) if has_displacements else y
        for row in sample(sets * points, 12).tolist():
            first = row // points * points
            edges = slice(*torch.searchsorted(edge_index[1], torch.tensor([row, row + 1])).tolist())
            found = torch.bincount(edge_index[0, edges] - first, minlength=points)
            d = distances(x[row : row + 1], x[first : first + points])[0]
            d[row - first] = torch.inf
            if ((found != (d < r)) & ((d - r).abs() > 4 * torch.finfo(x.dtype).eps * r)).any():
                return torch.inf
            if has_displacements and not torch.equal(y[edges], x[edge_index[0, edges]] - x[row]):
                return torch.inf
        return 0

    # The two lists are in different orders, so their gradients are not compared.
    return Problem([x], ours, eager, error, has_displacements, has_unique_gradient=False)


FAMILY = Family(
    ["radius_graph", WITH_DISPLACEMENTS],
    draw,
    work,
    build,
    types=["float32", "float64"],
    data=["uniform", "a surface", "clusters", "one far outlier"],
    is_spatial=True,
)
