"""A graph that is sorted once, for many products in both directions."""

import copy
from typing import Any

import torch
from torch import Tensor

from ._csr_format import coo_to_csr, csr_transpose
from ._edge_softmax import edge_logsumexp, edge_softmax
from ._gather import invert_permutation, permute_rows_op
from ._graph_attention import Score, graph_attention
from ._sparse import Reducer, gcn_aggregate_op, reduce_rows, sddmm_op

_INT32_MAX = 2**31 - 1


class Graph:
    """Keeps a graph's CSR pattern, its transpose and its degrees.

    As in PyG, `edge_index` is [2, edges], and messages flow from the sources in its first row to the targets in its
    second. Tensors with a row for each edge are in the order of the attribute `edge_index`.

    Args:
        num_nodes: One number, or (sources, targets) for a bipartite graph.
        self_loops: Drops the loops that there are, and puts one for each node after the other edges, as `GCNConv` does.
            That waits for the GPU.

    Attributes:
        offsets, columns: The pattern, with a row for each target.
        transpose: What `csr_transpose` returns for it.
        in_degrees, out_degrees: The edges of each target and of each source, as float32.
        has_self_loops: Whether it was made with `self_loops`.
    """

    has_self_loops = False

    def __init__(self, edge_index: Tensor, num_nodes: int | tuple[int, int], *, self_loops: bool = False) -> None:
        check_edge_index(edge_index)
        self.is_bipartite = isinstance(num_nodes, (tuple, list))
        self.num_sources, self.num_targets = num_nodes if isinstance(num_nodes, (tuple, list)) else (num_nodes,) * 2
        if self_loops:
            if self.is_bipartite:
                raise ValueError("a bipartite graph has no self-loops")
            edge_index = _with_self_loops(edge_index, self.num_targets)
        self.edge_index, self.has_self_loops = edge_index, self_loops

        if max(self.num_sources, self.num_targets, edge_index.shape[1]) < _INT32_MAX:
            edge_index = edge_index.clamp(-1, _INT32_MAX).int()  # a bad node must stay bad, and not wrap around
        offsets, columns, order = coo_to_csr(edge_index[1], edge_index[0], self.num_targets)
        self._take_pattern(offsets, columns)
        order = order.long()
        # To the pattern's order of edges and back, or nothing if that is edge_index's.
        self._orders: tuple[Tensor, ...] = (order, invert_permutation(order))

    @classmethod
    def _of_sorted(cls, edge_index: Tensor, offsets: Tensor) -> "Graph":
        """From valid edges in order of target, and where each target's begin."""
        graph = cls.__new__(cls)
        graph.edge_index, graph._orders, graph.is_bipartite = edge_index, (), False
        graph.num_sources = graph.num_targets = offsets.numel() - 1
        # A compiler cannot test a number of edges that depends on the data.
        is_small = not torch.compiler.is_compiling() and max(graph.num_targets, edge_index.shape[1]) < _INT32_MAX
        dtype = torch.int32 if is_small else torch.int64
        graph._take_pattern(offsets.to(dtype), edge_index[0].to(dtype))
        return graph

    def _take_pattern(self, offsets: Tensor, columns: Tensor) -> None:
        self.offsets, self.columns = offsets, columns
        t_offsets, t_columns, t_order = csr_transpose(offsets, columns, self.num_sources)
        self.transpose = (t_offsets, t_columns, t_order.long())
        self.in_degrees, self.out_degrees = offsets.diff().float(), t_offsets.diff().float()

    @property
    def num_edges(self) -> int:
        return self.columns.numel()

    def __repr__(self) -> str:
        nodes = (self.num_sources, self.num_targets) if self.is_bipartite else self.num_targets
        return f"Graph(num_nodes={nodes}, num_edges={self.num_edges}, device='{self.columns.device}')"

    def sorted(self) -> "Graph":
        """The same graph with its edges in order of target, so that no call has to reorder their values."""
        graph = copy.copy(self)
        graph.edge_index, graph._orders = self._to_pattern(self.edge_index.T).T, ()
        return graph

    def to(self, device: torch.device | str | int) -> "Graph":
        """The same graph on another device."""
        graph = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                setattr(graph, name, value.to(torch.device(device)))
            elif isinstance(value, tuple):
                setattr(graph, name, tuple(each.to(torch.device(device)) for each in value))
        return graph

    def spmm(self, x: Tensor, values: Tensor | None = None, *, reduce: Reducer = "sum") -> Tensor:
        """For each target, reduces x[source] times the edge's value over its edges."""
        _check_rows(x, "x", self.num_sources, "sources")
        values = None if values is None else self._to_pattern(values)
        return reduce_rows(self.offsets, self.columns, x, values, reduce, self.transpose)

    def gcn_aggregate(self, x: Tensor) -> Tensor:
        """`spmm` with values of 1 / sqrt(target's degree * source's degree).

        Both are in-degrees, as in `GCNConv`. In a bipartite graph, a source's is its out-degree.
        """
        _check_rows(x, "x", self.num_sources, "sources")
        of_sources = self.out_degrees if self.is_bipartite else self.in_degrees
        return gcn_aggregate_op(self.offsets, self.columns, x, self.in_degrees, of_sources, *self.transpose)

    def attention(
        self,
        targets: Tensor,
        sources: Tensor,
        values: Tensor,
        score: Score = "dot",
        *,
        bias: Tensor | None = None,
        **options: Any,
    ) -> Tensor:
        """`graph_attention`: for each target, the mean of its sources' values under the softmax of their scores."""
        _check_rows(values, "values", self.num_sources, "sources")
        bias = None if bias is None else self._to_pattern(bias)
        return graph_attention(
            self.offsets, self.columns, targets, sources, values, score, bias=bias, transpose=self.transpose, **options
        )

    def sddmm(self, targets: Tensor, sources: Tensor) -> Tensor:
        """For each edge, the dot product of its target's and its source's features."""
        _check_rows(sources, "sources", self.num_sources, "sources")
        return self._from_pattern(sddmm_op(self.offsets, self.columns, targets, sources, *self.transpose))

    def edge_softmax(self, scores: Tensor) -> Tensor:
        """The softmax of scores of [edges, ...] among the edges of each target."""
        return self._from_pattern(edge_softmax(self.offsets, self._to_pattern(scores)))

    def edge_logsumexp(self, scores: Tensor) -> Tensor:
        """The logsumexp of scores of [edges, ...] among the edges of each target."""
        return edge_logsumexp(self.offsets, self._to_pattern(scores))

    def _to_pattern(self, x: Tensor) -> Tensor:
        _check_rows(x, "a tensor", self.num_edges, "edges")
        return permute_rows_op(x, *self._orders) if self._orders else x

    def _from_pattern(self, x: Tensor) -> Tensor:
        return permute_rows_op(x, *self._orders[::-1]) if self._orders else x


def check_edge_index(edge_index: Tensor) -> None:
    if edge_index.dim() != 2 or edge_index.shape[0] != 2 or edge_index.dtype not in (torch.int32, torch.int64):
        found = f"{list(edge_index.shape)} of {edge_index.dtype}"
        raise ValueError(f"edge_index is {found} but must be [2, edges] of int32 or int64")


def _with_self_loops(edge_index: Tensor, nodes: int) -> Tensor:
    sources, targets = edge_index
    is_loop = (sources == targets) & (sources >= 0) & (sources < nodes)  # a bad edge stays, to be reported
    loops = torch.arange(nodes, dtype=edge_index.dtype, device=edge_index.device)
    return torch.cat([edge_index[:, ~is_loop], loops.expand(2, -1)], 1)


def _check_rows(x: Tensor, name: str, count: int, of: str) -> None:
    if x.dim() == 0 or x.shape[0] != count:
        raise ValueError(f"{name} is {list(x.shape)} but must have a row for each of the graph's {count} {of}")
