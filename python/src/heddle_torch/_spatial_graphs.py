"""Graphs of the points that are near each other, in PyG's conventions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from ._casting import at_least_float32
from ._cholesky import cholesky, cholesky_solve
from ._distances import nearest_neighbors
from ._gather import gather
from ._graph import Graph
from ._radius_edges import Edges, batch_offsets_op, radius_graph_op, rows_at, sets_of

Flow = Literal["source_to_target", "target_to_source"]
Periodicity = Tensor | Sequence[Sequence[bool]] | Sequence[bool] | bool


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int | None = None,
    flow: Flow = "source_to_target",
    *,
    batch_size: int | None = None,
    cell: Tensor | None = None,
    pbc: Periodicity = True,
    max_edges: int | None = None,
    as_graph: bool = False,
    geometry: bool = False,
) -> Any:
    """The `edge_index` from each point of x, [points, dimensions], to those that are closer to it than r.

    It waits for the GPU once, to learn the number of edges, and with `max_num_neighbors` twice.

    Args:
        batch: Each point's set, sorted. Edges stay within a set. Telling `batch_size` spares some memory.
        loop: Keeps each point's edge to itself. Edges to its other periodic images are always kept.
        max_num_neighbors: Keeps only so many of each point's nearest neighbours. By default all are kept.
        flow: With "source_to_target", `edge_index[0]` holds the neighbours and `edge_index[1]` their centres, which
            are sorted. "target_to_source" swaps the two.
        cell: The edges of a periodic cell as rows, [dimensions, dimensions], or such a matrix for each set, or the
            sides of a box. Every image that is close enough makes an edge.
        pbc: Which edges of the cell repeat, for all sets or for each.
        max_edges: Gives exactly so many edges and never waits. Those left over are -1, with displacements of 0. It is
            an error if there are more, before `max_num_neighbors` drops any.
        as_graph: Gives a `Graph` in place of `edge_index`.
        geometry: Gives the displacements and the integer shifts too, each [edges, dimensions], after the edges. A
            displacement is `x[neighbour] - x[centre] + shift @ cell`, and has gradients to x and the cell.
    """
    if not r >= 0:
        raise ValueError(f"r is {r} but must be at least 0")
    _check_count(max_num_neighbors or 0, "max_num_neighbors")
    _check_flow(flow, as_graph)
    space = _Space.of(x, batch, batch_size, cell, pbc)
    below_r = torch.nextafter(space.x.new_full((), r), space.x.new_full((), -1)).expand(len(x))
    edges = space.within(below_r, loop, geometry or max_num_neighbors is not None, max_edges)
    if max_num_neighbors is not None:
        edges = _nearest(edges, max_num_neighbors, max_edges)
    return _present(edges, x.dtype, flow, as_graph, geometry)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: Flow = "source_to_target",
    cosine: bool = False,
    *,
    batch_size: int | None = None,
    cell: Tensor | None = None,
    pbc: Periodicity = True,
    as_graph: bool = False,
    geometry: bool = False,
) -> Any:
    """The `edge_index` to each point from its k nearest, the nearest first. k is at most 1024.

    A point of a small set has fewer. In a cell every image counts, so that one point may be a neighbour several times.
    It waits for the GPU, to learn the number of edges. `cosine` ranks by angle, and the rest is as in `radius_graph`.
    """
    _check_count(k, "k")
    _check_flow(flow, as_graph)
    if cosine and cell is not None:
        raise ValueError("cosine takes no cell")
    if batch is not None and batch.dim() == 1 and len(batch) > 0 and batch_size is None and cell is None:
        batch_size = max(int(batch[-1]) + 1, 0)  # the search chooses its method by the sets' mean size
    space = _Space.of(x, batch, batch_size, cell, pbc)
    if space.cells is not None:
        edges = _nearest(space.within(_reach_of_nearest(space, space.cells, k), loop, True, None), k, None)
    else:
        metric: Any = "cosine" if cosine else "euclidean"
        distances, table = space.nearest(space.x.detach(), k, metric, exclude_self=not loop)
        centres, places = distances.isfinite().nonzero().unbind(1)
        neighbors, offsets = table[centres, places], _offsets_of(distances.isfinite().sum(1))
        displacements = rows_at(space.x, neighbors) - rows_at(space.x, centres) if geometry else table[:0]
        edges = Edges(displacements, torch.stack([neighbors, centres]), table[:0, :0], offsets)
    return _present(edges, x.dtype, flow, as_graph, geometry)


@dataclass
class _Space:
    x: Tensor  # [points, dimensions], of 32 bits or more
    sets: Tensor | None  # their offsets
    cells: Tensor | None  # [1 or sets, dimensions, dimensions], with zeros for the edges that do not repeat

    @staticmethod
    def of(x: Tensor, batch: Tensor | None, batch_size: int | None, cell: Tensor | None, pbc: Periodicity) -> "_Space":
        if x.dim() not in (1, 2) or not x.is_floating_point():
            raise ValueError(f"x is {list(x.shape)} of {x.dtype} but must be [points, dimensions] of floating point")
        if batch is not None and batch.shape != x.shape[:1]:
            raise ValueError(f"batch is {list(batch.shape)} but must have a set for each of the {len(x)} points")
        x = at_least_float32(x.unsqueeze(1) if x.dim() == 1 else x)
        cells = None if cell is None else _as_cells(cell.to(x.dtype), pbc, x.shape[1])
        if cells is not None and cells.shape[0] != 1:
            if batch is None or batch_size not in (None, cells.shape[0]):
                raise ValueError(f"there are {cells.shape[0]} cells, which needs a batch of as many sets")
            batch_size = cells.shape[0]
        return _Space(x, None if batch is None else batch_offsets_op(batch, batch_size), cells)

    def within(self, cutoffs: Tensor, loop: bool, geometry: bool, max_edges: int | None) -> Edges:
        x, cells = self.x, self.cells
        if not geometry:
            x, cells = x.detach(), None if cells is None else cells.detach()
        return Edges(*radius_graph_op(x, cutoffs, self.sets, cells, loop, geometry, max_edges))

    def nearest(self, x: Tensor, k: int, metric: Any, exclude_self: bool) -> tuple[Tensor, Tensor]:
        segments = None if self.sets is None else (self.sets, self.sets)
        return nearest_neighbors(x, x, k, metric, exclude_self=exclude_self, segments=segments)


def _as_cells(cell: Tensor, pbc: Periodicity, dimensions: int) -> Tensor:
    # PyG's batches stack the cells' rows.
    is_stacked = cell.dim() == 2 and cell.shape[0] % dimensions == 0
    if (
        dimensions > 3
        or cell.shape[-1:] != (dimensions,)
        or not (is_stacked or cell.shape[1:-1] == (dimensions,) or cell.dim() == 1)
    ):
        raise ValueError(
            f"cell is {list(cell.shape)} but must be [d], [d, d] or [sets, d, d], for points of d = {dimensions} "
            "dimensions, which is at most 3"
        )
    cells = (cell.diag_embed() if cell.dim() == 1 else cell).reshape(-1, dimensions, dimensions)
    if isinstance(pbc, Tensor):
        flags = pbc.flatten().bool().to(cells.device)
    elif all(listed := _flattened(pbc)) and len(listed) in (1, dimensions):
        return cells
    else:  # copying a list to the GPU would wait for it
        flags = torch.stack([cells.new_full((), flag) for flag in listed])
    rows = len(flags) // dimensions
    if len(flags) != 1 and (len(flags) % dimensions != 0 or 1 not in (rows, len(cells)) and rows != len(cells)):
        raise ValueError(f"pbc has {len(flags)} flags but must have 1, {dimensions}, or {dimensions} for each set")
    return cells * (flags if len(flags) == 1 else flags.view(-1, dimensions, 1))


def _flattened(flags: Any) -> list[bool]:
    return [each for part in flags for each in _flattened(part)] if hasattr(flags, "__len__") else [bool(flags)]


def _reach_of_nearest(space: _Space, cells: Tensor, k: int) -> Tensor:
    """For each point, a distance within which it has k others, or all there are.

    It is the less of two bounds: the distance to the k nearest within the cell, and that to k of its own images.
    """
    x, cells = space.x.detach(), cells.detach().double()
    repeats = cells.any(-1)
    gram = (cells.unsqueeze(1) * cells.unsqueeze(2)).sum(-1) + (~repeats).diag_embed()
    duals = cholesky_solve(cholesky(gram)[0], cells)
    shifts = torch.tensor(_short_shifts(x.shape[1], k), dtype=cells.dtype, device=x.device)
    lengths = torch.linalg.vector_norm(shifts @ cells, dim=-1)
    lengths = lengths.masked_fill((shifts.bool() & ~repeats.unsqueeze(1)).any(-1), math.inf)
    to_images = lengths.kthvalue(k + 1).values
    if space.sets is not None and cells.shape[0] != 1:
        own = sets_of(torch.arange(len(x), device=x.device), space.sets)
        cells, duals, to_images = cells[own], duals[own], to_images[own]
    wraps = (duals * x.unsqueeze(1)).sum(2, keepdim=True).round()
    wrapped = (x - (wraps * cells).sum(1)).to(x.dtype)
    to_others = space.nearest(wrapped, max(k, 1), "euclidean", exclude_self=True)[0][:, -1]
    reach = torch.minimum(to_others, to_images)
    rounding = 16 * torch.finfo(x.dtype).eps * (reach + wrapped.abs().sum(1))
    return (reach + rounding).to(x.dtype)


def _short_shifts(dimensions: int, k: int) -> list[list[int]]:
    """Shifts that fill a line, a square and a cube of more than k each, along any of the axes."""
    found: list[tuple[list[int], int]] = [([], 1)]
    for _ in range(dimensions):
        found = [
            ([*shift, step], size * (2 * abs(step) + 1))
            for shift, size in found
            for step in range(-(2 * (k + 7) // size), 2 * (k + 7) // size + 1)
            if size * (2 * abs(step) + 1) <= 4 * (k + 7)
        ]
    return [shift for shift, _ in found]


def _nearest(edges: Edges, k: int, max_edges: int | None) -> Edges:
    """Each centre's k nearest, in order. Ties keep the order that they had."""
    centres, starts = edges.edge_index[1], edges.offsets
    order = torch.linalg.vector_norm(edges.displacements.detach(), dim=1).argsort(stable=True)
    order = order[centres.where(centres >= 0, len(starts))[order].argsort(stable=True)]
    is_kept = (centres >= 0) & (torch.arange(len(centres), device=starts.device) - starts[centres] < k)
    places = (is_kept.nonzero() if max_edges is None else is_kept.nonzero_static(size=max_edges)).squeeze(1)
    kept = gather(order, places, 0, fill_negative=-1)
    return Edges(
        rows_at(edges.displacements, kept),
        gather(edges.edge_index, kept, 1, fill_negative=-1),
        rows_at(edges.shifts, kept),
        _offsets_of(starts.diff().clamp(max=k)),
    )


def _offsets_of(counts: Tensor) -> Tensor:
    return functional.pad(counts.cumsum(0), (1, 0))


def _present(edges: Edges, dtype: torch.dtype, flow: Flow, as_graph: bool, geometry: bool) -> Any:
    edge_index = edges.edge_index if flow == "source_to_target" else edges.edge_index.flip(0)
    found = Graph._of_sorted(edge_index, edges.offsets) if as_graph else edge_index
    if not geometry:
        return found
    has_shifts = edges.shifts.shape[1] > 0
    shifts = edges.shifts if has_shifts else torch.zeros_like(edges.displacements, dtype=torch.int32)
    return found, edges.displacements.to(dtype), shifts


def _check_count(count: int, name: str) -> None:
    if count < 0:
        raise ValueError(f"{name} is {count} but must be at least 0")


def _check_flow(flow: Flow, as_graph: bool) -> None:
    if flow not in ("source_to_target", "target_to_source"):
        raise ValueError(f"flow is {flow!r} but must be 'source_to_target' or 'target_to_source'")
    if as_graph and flow != "source_to_target":
        raise ValueError("a Graph's messages flow from source to target")
