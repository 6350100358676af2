"""The operator that lists the pairs of points within a cutoff, and the derivatives of their displacements."""

from typing import NamedTuple

import torch
from torch import Tensor

from ._call import Call
from ._gather import gather_op, scatter_add_op
from ._matmul import exact_matmul
from ._operator import register


class Edges(NamedTuple):
    """In order of centre. Edges of -1 may follow the last centre's, with displacements and shifts of 0."""

    displacements: Tensor
    edge_index: Tensor  # the neighbours, and the centres
    shifts: Tensor
    offsets: Tensor  # of each centre's edges


def sets_of(points: Tensor, sets: Tensor) -> Tensor:
    """The set of each of these numbers of points, given the sets' offsets."""
    return torch.searchsorted(sets[1:], points, right=True)


def rows_at(x: Tensor, index: Tensor) -> Tensor:
    """x[index], with zeros for -1."""
    return gather_op(x, index, 0, False, 0)


def _sums_at(x: Tensor, index: Tensor, size: int) -> Tensor:
    return scatter_add_op(x, index, 0, size, False, True)


def _gradient(call: Call, grad: Tensor) -> dict[str, Tensor | None]:
    _, (neighbors, centres), shifts, _ = call.result
    found: dict[str, Tensor | None] = {"cutoffs": None}
    if "x" in call.needs:
        found["x"] = _sums_at(grad, neighbors, call.x[0]) - _sums_at(grad, centres, call.x[0])
    if "cells" in call.needs and call.cells[0] == 1:
        found["cells"] = exact_matmul(shifts.to(grad.dtype).mT, grad).unsqueeze(0)
    elif "cells" in call.needs:
        found["cells"] = _sums_at(shifts.unsqueeze(2) * grad.unsqueeze(1), sets_of(centres, call.sets), call.cells[0])
    return found


def _tangent(call: Call, tangents: dict[str, Tensor]) -> Tensor:
    displacements, (neighbors, centres), shifts, _ = call.result
    found = torch.zeros_like(displacements)
    if "x" in tangents:
        found = rows_at(tangents["x"], neighbors) - rows_at(tangents["x"], centres)
    if (cells := tangents.get("cells")) is not None:
        of_edges = cells if cells.shape[0] == 1 else rows_at(cells, sets_of(centres, call.sets))
        found = found + (shifts.unsqueeze(2) * of_edges).sum(1)
    return found


def _empty_edges(call: Call) -> tuple[Tensor, ...]:
    edges = torch.library.get_ctx().new_dynamic_size() if call.max_edges is None else call.max_edges
    width = call.x.shape[1] if call.geometry else 0
    return (
        call.x.new_empty(edges, width),
        call.x.new_empty(2, edges, dtype=torch.int64),
        call.x.new_empty(edges, 0 if call.cells is None else width, dtype=torch.int32),
        call.x.new_empty(call.x.shape[0] + 1, dtype=torch.int64),
    )


def _empty_offsets(call: Call) -> Tensor:
    return call.batch.new_empty((call.batch.numel() if call.sets is None else call.sets) + 1, dtype=torch.int64)


radius_graph_op = register(
    "radius_graph", empty=_empty_edges, gradient=_gradient, tangent=_tangent, saves=["sets", "later results"]
)
batch_offsets_op = register("batch_offsets", empty=_empty_offsets)
