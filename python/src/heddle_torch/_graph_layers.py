"""Graph convolutions with the arguments, parameters and results of PyG's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._gather import gather, scatter_add
from ._graph import Graph
from ._layer_graphs import Edges, LayerGraph, layer_graph
from ._sparse import Reducer, gcn_aggregate_op

Channels = int | tuple[int, int]
Nodes = Tensor | tuple[Tensor, Tensor | None]
Size = tuple[int | None, int | None] | None
Attended = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]


def _glorot(weight: Tensor) -> None:
    bound = (6 / (weight.shape[-2] + weight.shape[-1])) ** 0.5
    nn.init.uniform_(weight, -bound, bound)


class _GlorotLinear(nn.Linear):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        _glorot(self.weight)


class _LazyGlorotLinear(nn.LazyLinear, _GlorotLinear):
    cls_to_become = _GlorotLinear


def _linear(inputs: int, outputs: int, bias: bool, is_glorot: bool = True) -> nn.Linear:
    """With -1 inputs, its first call tells their number."""
    if inputs < 0:
        return (_LazyGlorotLinear if is_glorot else nn.LazyLinear)(outputs, bias)
    return (_GlorotLinear if is_glorot else nn.Linear)(inputs, outputs, bias)


def _both(channels: Channels) -> tuple[int, int]:
    return (channels, channels) if isinstance(channels, int) else channels


def _sides(x: Nodes, edges: Edges, size: Size = None) -> tuple[Tensor, Tensor | None, int]:
    """The features of the sources and of the targets, and the number of targets."""
    of_sources, of_targets = (x, x) if isinstance(x, Tensor) else x
    if size is not None and size[0] not in (None, of_sources.shape[0]):
        raise ValueError(f"size is {size}, but x has {of_sources.shape[0]} sources")
    if of_targets is not None:
        if size is not None and size[1] not in (None, of_targets.shape[0]):
            raise ValueError(f"size is {size}, but x has {of_targets.shape[0]} targets")
        return of_sources, of_targets, of_targets.shape[0]
    if size is not None and size[1] is not None:
        return of_sources, None, size[1]
    return of_sources, None, edges.num_targets if isinstance(edges, Graph) else of_sources.shape[0]


def _check_matrices(*features: Tensor | None) -> None:
    for x in features:
        if x is not None and x.dim() != 2:
            raise ValueError(f"x is {list(x.shape)} but must be [nodes, channels]")


def _check_edge_rows(name: str, x: Tensor, edges: Edges) -> None:
    count = edges.num_edges if isinstance(edges, Graph) else edges.shape[1]
    if x.dim() == 0 or x.shape[0] != count:
        raise ValueError(f"{name} is {list(x.shape)} but must have a row for each of the {count} edges")


def _at(x: Tensor, nodes: Tensor) -> Tensor:
    """The rows of x at one end of each edge. An edge of -1 is padding, since a Graph has reported any that is bad."""
    return gather(x, nodes, 0, fill_negative=0)


class _Convolution(nn.Module):
    def __init__(self, in_channels: Channels, out_channels: int) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels

    def reset_parameters(self) -> None:
        for layer in self.children():
            assert isinstance(layer, nn.Linear)
            layer.reset_parameters()
        for name, parameter in self.named_parameters(recurse=False):
            (nn.init.zeros_ if name == "bias" else _glorot)(parameter)


class GCNConv(_Convolution):
    """Kipf and Welling's graph convolution. `cached` changes nothing, since every layer remembers its sorted edges."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels)
        if add_self_loops and not normalize:
            raise ValueError("add_self_loops needs normalize")
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.lin = _linear(in_channels, out_channels, False)
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        """x is [..., nodes, in_channels]."""
        h = self.lin(x).movedim(-2, 0)
        found = layer_graph(edge_index, h.shape[0], h.shape[0], self.add_self_loops)
        graph = found.graph
        if edge_weight is not None:
            _check_edge_rows("edge_weight", edge_weight, edge_index)
            weights = edge_weight.reshape(edge_weight.shape[0])
            y = graph.spmm(h, self._normalized(found, weights) if self.normalize else weights)
        elif self.normalize:
            y = gcn_aggregate_op(graph.offsets, graph.columns, h, graph.in_degrees, graph.in_degrees, *graph.transpose)
        else:
            y = graph.spmm(h)
        y = y.movedim(0, -2)
        return y if self.bias is None else y + self.bias

    def _normalized(self, found: LayerGraph, weights: Tensor) -> Tensor:
        if found.old_loops is not None:
            weights = found.with_loops(weights, gather(weights, found.old_loops, 0, fill_negative=1 + self.improved))
        sources, targets = found.graph.edge_index
        degrees = scatter_add(weights, targets, 0, found.graph.num_targets, skip_negative=True)
        scales = degrees.where(degrees != 0, 1).rsqrt().where(degrees != 0, 0)
        return _at(scales, sources) * weights * _at(scales, targets)


class SAGEConv(_Convolution):
    """GraphSAGE's layer. `aggr` is "mean", "sum", "add", "max" or "min"."""

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        aggr: str = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels)
        reducers: dict[str, Reducer] = {"mean": "mean", "sum": "sum", "add": "sum", "max": "max", "min": "min"}
        if not isinstance(aggr, str) or aggr not in reducers:
            raise ValueError(f"aggr is {aggr!r} but must be one of {', '.join(map(repr, reducers))}")
        of_sources, of_targets = _both(in_channels)
        if project and of_sources < 0:
            raise ValueError("project needs the number of in_channels")
        self.aggr, self.normalize, self.root_weight, self.project = reducers[aggr], normalize, root_weight, project
        self.lin = _linear(of_sources, of_sources, True, is_glorot=False) if project else None
        self.lin_l = _linear(of_sources, out_channels, bias, is_glorot=False)
        self.lin_r = _linear(of_targets, out_channels, False, is_glorot=False) if root_weight else None

    def forward(self, x: Nodes, edge_index: Edges, size: Size = None) -> Tensor:
        """x is [..., nodes, in_channels], or a pair of such for the sources and the targets."""
        pair = (x, x) if isinstance(x, Tensor) else x
        by_node = pair[0].movedim(-2, 0), None if pair[1] is None else pair[1].movedim(-2, 0)
        of_sources, of_targets, targets = _sides(by_node, edge_index, size)
        graph = layer_graph(edge_index, of_sources.shape[0], targets, False).graph
        y = self.lin_l(graph.spmm(of_sources if self.lin is None else self.lin(of_sources).relu(), reduce=self.aggr))
        if self.lin_r is not None and of_targets is not None:
            y = y + self.lin_r(of_targets)
        return (functional.normalize(y, dim=-1) if self.normalize else y).movedim(0, -2)


class _Attention(_Convolution):
    """What GATConv and GATv2Conv share."""

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int,
        concat: bool,
        negative_slope: float,
        dropout: float,
        add_self_loops: bool,
        edge_dim: int | None,
        fill_value: float | Tensor | str,
        bias: bool,
        residual: bool,
    ) -> None:
        super().__init__(in_channels, out_channels)
        if isinstance(fill_value, str) and fill_value not in ("mean", "sum", "add", "max", "min", "mul"):
            raise ValueError(f"fill_value is {fill_value!r} but must be a number, a tensor or the name of a reduction")
        self.heads, self.concat, self.negative_slope, self.dropout = heads, concat, negative_slope, dropout
        self.add_self_loops, self.edge_dim, self.fill_value = add_self_loops, edge_dim, fill_value
        self.residual = residual
        outputs = out_channels * (heads if concat else 1)
        self.lin_edge = None if edge_dim is None else _linear(edge_dim, heads * out_channels, False)
        self.res = _linear(_both(in_channels)[1], outputs, False) if residual else None
        self.bias = nn.Parameter(torch.empty(outputs)) if bias else None

    def _new_vectors(self) -> nn.Parameter:
        return nn.Parameter(torch.empty(1, self.heads, self.out_channels))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], self.heads, self.out_channels)

    def _edge_features(self, found: LayerGraph, edge_attr: Tensor, edges: Edges) -> Tensor:
        """Projected, for each of the graph's edges."""
        if self.lin_edge is None:
            raise ValueError("edge_attr needs a layer that was made with edge_dim")
        _check_edge_rows("edge_attr", edge_attr, edges)
        edge_attr = edge_attr.unsqueeze(1) if edge_attr.dim() == 1 else edge_attr
        if found.kept is not None and found.old_loops is not None:
            targets = found.graph.edge_index[1, : found.kept.numel()]
            of_loops = self._loop_features(gather(edge_attr, found.kept, 0), targets, found.graph.num_targets)
            edge_attr = found.with_loops(edge_attr, of_loops[: found.old_loops.numel()])
        return self.lin_edge(edge_attr)

    def _loop_features(self, edge_attr: Tensor, targets: Tensor, count: int) -> Tensor:
        shape, fill = (count, edge_attr.shape[1]), self.fill_value
        if not isinstance(fill, str):
            return torch.as_tensor(fill, dtype=edge_attr.dtype, device=edge_attr.device).expand(shape)
        if fill in ("max", "min", "mul"):
            start, places = edge_attr.new_full(shape, int(fill == "mul")), targets.long()[:, None].expand_as(edge_attr)
            return start.scatter_reduce(
                0, places, edge_attr, "prod" if fill == "mul" else "a" + fill, include_self=False
            )
        sums = scatter_add(edge_attr, targets, 0, count)
        return (
            sums / scatter_add(torch.ones_like(edge_attr[:, :1]), targets, 0, count).clamp(min=1)
            if fill == "mean"
            else sums
        )

    def _fused(self, graph: Graph, *operands: Any, **options: Any) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        return graph.attention(*operands, negative_slope=self.negative_slope, dropout=dropout, **options)

    def _from_scores(
        self, graph: Graph, scores: Tensor, values: Tensor, of_targets: Tensor | None, returns_weights: bool | None
    ) -> Attended:
        weights = functional.dropout(graph.edge_softmax(scores), self.dropout, self.training)
        y = self._finish(graph.spmm(values, weights), of_targets)
        return (y, (graph.edge_index, weights)) if returns_weights else y

    def _finish(self, y: Tensor, of_targets: Tensor | None) -> Tensor:
        y = y.flatten(1) if self.concat else y.mean(1)
        if self.res is not None and of_targets is not None:
            y = y + self.res(of_targets)
        return y if self.bias is None else y + self.bias


def _head_dots(h: Tensor, *vectors: Tensor) -> tuple[Tensor, ...]:
    """The dot products of [rows, heads * channels] with each [1, heads, channels], in one pass with no copy."""
    heads = vectors[0].shape[1]
    own_head = torch.eye(heads, dtype=vectors[0].dtype, device=h.device).unsqueeze(-1)
    return functional.linear(h, torch.cat([(own_head * each).flatten(1) for each in vectors])).split(heads, 1)


class GATConv(_Attention):
    """The graph attention layer of Veličković and others.

    It stores nothing for an edge, unless it is given `edge_attr` or asked for its attention weights.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        residual: bool = False,
    ) -> None:
        options = heads, concat, negative_slope, dropout, add_self_loops, edge_dim, fill_value, bias, residual
        super().__init__(in_channels, out_channels, *options)
        width = heads * out_channels
        self.lin = _linear(in_channels, width, False) if isinstance(in_channels, int) else None
        self.lin_src, self.lin_dst = (
            _linear(each, width, False) if self.lin is None else None for each in _both(in_channels)
        )
        self.att_src, self.att_dst = self._new_vectors(), self._new_vectors()
        self.att_edge = None if edge_dim is None else self._new_vectors()
        self.reset_parameters()

    def forward(
        self,
        x: Nodes,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Attended:
        of_sources, of_targets, targets = _sides(x, edge_index, size)
        _check_matrices(of_sources, of_targets)
        found = layer_graph(edge_index, of_sources.shape[0], targets, self.add_self_loops)
        for_sources, for_targets = (self.lin_src, self.lin_dst) if self.lin is None else (self.lin, self.lin)
        assert for_sources is not None and for_targets is not None
        h = for_sources(of_sources)
        if of_targets is of_sources and self.lin is not None:
            q, p = _head_dots(h, self.att_src, self.att_dst)
        else:
            (q,) = _head_dots(h, self.att_src)
            p = (
                q.new_zeros(targets, self.heads)
                if of_targets is None
                else _head_dots(for_targets(of_targets), self.att_dst)[0]
            )
        if self.att_edge is None:  # PyG ignores it too
            edge_attr = None
        if edge_attr is None and not return_attention_weights:
            return self._finish(self._fused(found.graph, p, q, self._by_head(h), "gat"), of_targets)
        sums = _at(q, found.graph.edge_index[0]) + _at(p, found.graph.edge_index[1])
        if edge_attr is not None and self.att_edge is not None:
            sums = sums + _head_dots(self._edge_features(found, edge_attr, edge_index), self.att_edge)[0]
        scores = functional.leaky_relu(sums, self.negative_slope)
        return self._from_scores(found.graph, scores, self._by_head(h), of_targets, return_attention_weights)


class GATv2Conv(_Attention):
    """The graph attention layer of Brody, Alon and Yahav.

    It stores nothing for an edge, unless it is given `edge_attr` or asked for its attention weights.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
    ) -> None:
        options = heads, concat, negative_slope, dropout, add_self_loops, edge_dim, fill_value, bias, residual
        super().__init__(in_channels, out_channels, *options)
        of_sources, of_targets = _both(in_channels)
        self.share_weights = share_weights
        self.lin_l = _linear(of_sources, heads * out_channels, bias)
        self.lin_r = self.lin_l if share_weights else _linear(of_targets, heads * out_channels, bias)
        self.att = self._new_vectors()
        self.reset_parameters()

    def forward(
        self, x: Nodes, edge_index: Edges, edge_attr: Tensor | None = None, return_attention_weights: bool | None = None
    ) -> Attended:
        of_sources, of_targets, targets = _sides(x, edge_index)
        if of_targets is None:
            raise ValueError("GATv2Conv needs the targets' features")
        _check_matrices(of_sources, of_targets)
        found = layer_graph(edge_index, of_sources.shape[0], targets, self.add_self_loops)
        q = self._by_head(self.lin_l(of_sources))
        p = q if self.share_weights and of_targets is of_sources else self._by_head(self.lin_r(of_targets))
        if edge_attr is None and not return_attention_weights:
            return self._finish(self._fused(found.graph, p, q, q, "gatv2", weights=self.att[0]), of_targets)
        sums = _at(q, found.graph.edge_index[0]) + _at(p, found.graph.edge_index[1])
        if edge_attr is not None:
            sums = sums + self._by_head(self._edge_features(found, edge_attr, edge_index))
        scores = (functional.leaky_relu(sums, self.negative_slope) * self.att).sum(-1)
        return self._from_scores(found.graph, scores, q, of_targets, return_attention_weights)
