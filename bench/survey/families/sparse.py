"""spmm, sddmm, edge_softmax and graph_attention.

PyTorch takes cuSPARSE for a product without heads, and else PyG's way.
"""

from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

import heddle_torch as heddle

from ..case import Case, Dice, Family, Problem, Work
from ..tensors import normal, share_of_allowed


def draw(dice: Dice, call: str) -> tuple[dict[str, int], dict[str, str]]:
    edges, heads = dice.extent(1e3, 1e8), dice.one_or_extent(16)
    extents = {"edges": edges, "nodes": dice.extent(max(edges / 256, 2), max(edges / 2, 2)), "heads": heads}
    options = {"score": dice.choice(["dot", "gat", "gatv2"])} if call == "graph_attention" else {}
    return extents if call == "edge_softmax" else extents | {"features": dice.extent(1, 1024 / heads)}, options


def work(case: Case) -> Work:
    """A row of features counts once for each edge."""
    edges, nodes, heads = (case.extents[name] for name in ("edges", "nodes", "heads"))
    if case.call == "edge_softmax":
        return Work(2 * edges * heads * case.type.itemsize + 4 * nodes)
    numbers = heads * (edges + (edges + nodes) * case.extents["features"])
    if case.call == "graph_attention" and case.options["score"] != "gat":
        numbers = 2 * heads * (edges + nodes) * case.extents["features"]
    return Work(numbers * case.type.itemsize + 4 * (edges + nodes))


def rmat(edges: int, nodes: int) -> Tensor:
    """Each edge picks a quadrant at every level, with odds of 57, 19, 19 and 5. Node numbers are scrambled."""
    levels = (nodes - 1).bit_length()
    ends = torch.zeros(2, edges, dtype=torch.int32)
    quadrants = torch.tensor([[0, 0]] * 57 + [[0, 1]] * 19 + [[1, 0]] * 19 + [[1, 1]] * 5, dtype=torch.int32).T
    for _ in range(levels):
        ends = quadrants.index_select(1, torch.randint(100, (edges,), dtype=torch.int32)).add_(ends, alpha=2)
    return (torch.randperm(2**levels, dtype=torch.int32) % nodes)[ends]


def make_edges(case: Case) -> Tensor:
    edges, nodes = case.extents["edges"], case.extents["nodes"]
    if case.data == "R-MAT":
        return rmat(edges, nodes)
    ends = torch.randint(nodes, (2, edges), dtype=torch.int32)
    if case.data == "one hub":
        ends[1, : edges // 4] = nodes // 2
    if case.data == "mostly empty rows":
        ends[1] -= ends[1] % 20
    return ends


def as_row_slice(graph: heddle.Graph) -> Any:
    """The same rows in the middle of a pattern with three times the edges."""
    offsets, columns = graph.offsets + graph.num_edges, graph.columns.repeat(3)
    used = slice(graph.num_edges, 2 * graph.num_edges)
    return SimpleNamespace(
        spmm=partial(heddle.spmm, offsets, columns),
        sddmm=lambda p, q: heddle.sddmm(offsets, columns, p, q)[used],
        attention=partial(heddle.graph_attention, offsets, columns),
        edge_softmax=lambda scores: heddle.edge_softmax(offsets, scores)[used],
    )


def build(case: Case) -> Problem:
    edges, nodes, heads = (case.extents[name] for name in ("edges", "nodes", "heads"))
    graph = heddle.Graph(make_edges(case), nodes).sorted()
    sources, targets = graph.edge_index.long()
    is_slice = case.data == "a row slice"
    ours = as_row_slice(graph) if is_slice else graph
    stored, used = (3 * edges, slice(edges, 2 * edges)) if is_slice else (edges, slice(None))
    head_axis = [heads] if heads > 1 else []

    def row_sums(terms: Tensor) -> Tensor:
        return terms.new_zeros(nodes, *terms.shape[1:]).index_add_(0, targets, terms)

    def row_softmax(scores: Tensor) -> Tensor:
        powers = (scores - scores.detach().max()).exp()
        return powers / row_sums(powers).index_select(0, targets)

    def edge_softmax(scores: Tensor) -> Tensor:
        return row_softmax(scores[used])

    def attention(p: Tensor, q: Tensor, v: Tensor, weights: Tensor | None = None) -> Tensor:
        if case.options["score"] == "dot":
            scores = sddmm(p, q) * p.shape[-1] ** -0.5
        else:
            scores = torch.nn.functional.leaky_relu(p.index_select(0, targets) + q.index_select(0, sources), 0.2)
            scores = scores if weights is None else (scores * weights).sum(-1)
        return row_sums(v.index_select(0, sources) * row_softmax(scores).unsqueeze(-1))

    def sddmm(p: Tensor, q: Tensor) -> Tensor:
        return (p.index_select(0, targets) * q.index_select(0, sources)).sum(-1)

    def spmm(x: Tensor, values: Tensor) -> Tensor:
        return row_sums(x.index_select(0, sources) * values[used].unsqueeze(-1))

    if case.call == "edge_softmax":
        scores = normal(case, stored, *head_axis)
        return Problem(
            [scores],
            ours.edge_softmax,
            edge_softmax,
            lambda y: share_of_allowed(y, expected := edge_softmax(scores.double()), expected),
        )

    def error_of(bilinear: Any, a: Tensor, b: Tensor) -> Any:
        return lambda y: share_of_allowed(
            y, bilinear(a.double(), b.double()), bilinear(a.abs().float(), b.abs().float())
        )

    x = normal(case, nodes, *head_axis, case.extents["features"])
    if case.call == "graph_attention":
        score: Any = case.options["score"]
        p, q = torch.randn(2, *(x.shape[:-1] if score == "gat" else x.shape), dtype=case.type) / 2
        inputs = [p, q, x, *[torch.randn(x.shape[1:], dtype=case.type) * x.shape[-1] ** -0.5] * (score == "gatv2")]
        return Problem(
            inputs,
            lambda p, q, v, weights=None: ours.attention(p, q, v, score, weights=weights),
            attention,
            lambda y: share_of_allowed(
                y,
                attention(*(each.double() for each in inputs)),
                attention(p.float(), q.float(), x.abs().float(), *inputs[3:]),
            ),
            recomputes=True,
        )
    if case.call == "sddmm":
        p = torch.randn(x.shape, dtype=case.type)
        return Problem([p, x], ours.sddmm, sddmm, error_of(sddmm, p, x))
    values = torch.rand(stored, *head_axis, dtype=case.type)
    if heads > 1 or not x.is_cuda or edges > nodes**2:  # cuSPARSE refuses more entries than a dense matrix has
        return Problem([x, values], ours.spmm, spmm, error_of(spmm, x, values))
    matrix = torch.sparse_csr_tensor(graph.offsets, graph.columns, values[used].clone(), (nodes, nodes))
    return Problem([x], lambda x: ours.spmm(x, values), lambda x: matrix.to(x.dtype) @ x, error_of(spmm, x, values))


FAMILY = Family(
    ["spmm", "sddmm", "spmm", "edge_softmax", "graph_attention"],
    draw,
    work,
    build,
    data=["uniform", "R-MAT", "one hub", "mostly empty rows", "a row slice"],
)
