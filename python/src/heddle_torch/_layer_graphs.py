"""The graph on which a layer runs, from the edges that it is given."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils.weak import WeakIdKeyDictionary

from ._gather import gather
from ._graph import Graph, check_edge_index

Edges = Tensor | Graph


@dataclass(frozen=True)
class LayerGraph:
    """A graph and, if loops took the place of the given ones, how its edges come from those that were given."""

    graph: Graph
    kept: Tensor | None = None  # the given edges that come first
    old_loops: Tensor | None = None  # for each node with a loop, the last loop that it was given, or -1

    def with_loops(self, of_edges: Tensor, of_loops: Tensor) -> Tensor:
        assert self.kept is not None
        return torch.cat([gather(of_edges, self.kept, 0), of_loops])


# For as long as a tensor of edges or a Graph lives, its version and the graphs that were made of it.
_SORTED = WeakIdKeyDictionary()


def layer_graph(edges: Edges, sources: int, targets: int, self_loops: bool) -> LayerGraph:
    """Sorts the edges, unless some layer already has."""
    if isinstance(edges, Graph):
        if (edges.num_sources, edges.num_targets) != (sources, targets):
            raise ValueError(f"{edges} does not go with features of {sources} sources and {targets} targets")
        if edges.has_self_loops or not self_loops:
            return LayerGraph(edges)
    edge_index = edges.edge_index if isinstance(edges, Graph) else edges
    check_edge_index(edge_index)
    may_be_padded = isinstance(edges, Graph)
    if not _may_remember(edge_index):
        return _sort(edge_index, sources, targets, self_loops, may_be_padded)
    if _SORTED.get(edges, (None,))[0] != edge_index._version:
        _SORTED[edges] = edge_index._version, {}
    graphs, key = _SORTED[edges][1], (sources, targets, self_loops)
    if key not in graphs:
        # Training could not save an inference tensor, and an alias of the edges lets the key die.
        with torch.inference_mode(False):
            graphs[key] = _sort(edge_index.detach(), sources, targets, self_loops, may_be_padded)
    return graphs[key]


def _may_remember(edge_index: Tensor) -> bool:
    """Tracers, transforms and CUDA graphs must see the sort, and an inference tensor has no version."""
    if torch.compiler.is_compiling() or get_proxy_mode() is not None:
        return False
    if torch._C._are_functorch_transforms_active() or edge_index.is_inference():
        return False
    return not (edge_index.is_cuda and torch.cuda.is_current_stream_capturing())


def _sort(edge_index: Tensor, sources: int, targets: int, self_loops: bool, may_be_padded: bool) -> LayerGraph:
    nodes = sources if sources == targets else (sources, targets)
    if not self_loops:
        return LayerGraph(Graph(edge_index, nodes))
    count = min(sources, targets)
    is_loop = (edge_index[0] == edge_index[1]) & (edge_index[0] >= 0) & (edge_index[0] < count)
    is_kept = ~is_loop & (edge_index[0] >= 0) if may_be_padded else ~is_loop
    kept, dropped = is_kept.nonzero()[:, 0], is_loop.nonzero()[:, 0]
    old_loops = kept.new_full((count,), -1).scatter_reduce(0, edge_index[0, dropped].long(), dropped, "amax")
    loops = torch.arange(count, dtype=edge_index.dtype, device=edge_index.device).expand(2, -1)
    return LayerGraph(Graph(torch.cat([edge_index[:, kept], loops], 1), nodes), kept, old_loops)
