"""Modules around the operators."""

from typing import Literal

import torch
from torch import Tensor, nn

from ._distances import pairwise_distance
from ._gated_linear import Precision, gated_linear
from ._gather import gather
from ._graph_layers import GATConv as GATConv
from ._graph_layers import GATv2Conv as GATv2Conv
from ._graph_layers import GCNConv as GCNConv
from ._graph_layers import SAGEConv as SAGEConv
from ._sparse import gcn_aggregate
from ._triangle_update import triangle_update


class Permute(nn.Module):
    """Permutes an axis by the buffer `perm`, which starts random: `x[:, perm]` by default."""

    perm: Tensor

    def __init__(self, size: int, dim: int = 1) -> None:
        super().__init__()
        self.dim = dim
        self.register_buffer("perm", torch.randperm(size))

    def forward(self, x: Tensor) -> Tensor:
        return gather(x, self.perm, self.dim)


class GCNAggregation(nn.Module):
    """Sums each node's neighbours, each divided by the root of the two nodes' degrees."""

    def forward(self, offsets: Tensor, columns: Tensor, x: Tensor, degrees: Tensor) -> Tensor:
        return gcn_aggregate(offsets, columns, x, degrees)


class PairwiseDistance(nn.Module):
    """sqrt(squared distance + eps) among the points of [..., n, k], or from them to others."""

    def __init__(self, eps: float = 0.0) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, p: Tensor, q: Tensor | None = None) -> Tensor:
        return pairwise_distance(p, p if q is None else q, eps=self.eps)


class Transition(nn.Module):
    """AlphaFold 3's transition: a LayerNorm, a SwiGLU that is `factor` times as wide, and a projection back."""

    def __init__(
        self, channels: int, factor: int = 4, *, precision: Precision | None = None, recompute: bool = True
    ) -> None:
        super().__init__()
        self.precision = precision
        self.recompute = recompute
        self.norm = nn.LayerNorm(channels)
        self.gate = nn.Linear(channels, factor * channels, bias=False)
        self.value = nn.Linear(channels, factor * channels, bias=False)
        self.out = nn.Linear(factor * channels, channels, bias=False)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        layers = self.norm, self.value, self.gate
        return self.out(
            gated_linear(x, *layers, mask, activation="silu", precision=self.precision, recompute=self.recompute)
        )


class SwiGLU(nn.Module):
    """Llama's feed-forward layer, under its parameters' names. With `eps`, it includes the RMSNorm before it."""

    def __init__(
        self,
        channels: int,
        hidden: int,
        *,
        eps: float | None = None,
        bias: bool = False,
        precision: Precision | None = None,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        self.precision = precision
        self.recompute = recompute
        self.norm = nn.Identity() if eps is None else nn.RMSNorm(channels, eps)
        self.gate_proj = nn.Linear(channels, hidden, bias)
        self.up_proj = nn.Linear(channels, hidden, bias)
        self.down_proj = nn.Linear(hidden, channels, bias)

    def forward(self, x: Tensor) -> Tensor:
        layers = self.norm, self.up_proj, self.gate_proj
        return self.down_proj(
            gated_linear(x, *layers, activation="silu", precision=self.precision, recompute=self.recompute)
        )


class TriangleUpdate(nn.Module):
    """AlphaFold's triangle multiplicative update. The options are those of `triangle_update`."""

    # For modules that were pickled without these.
    add_residual = False
    precision: Precision | None = None
    recompute = True

    def __init__(
        self,
        channels: int,
        hidden: int,
        direction: Literal["incoming", "outgoing"],
        *,
        bias: bool = True,
        gate_on_raw_input: bool = False,
        add_residual: bool = False,
        precision: Precision | None = None,
        recompute: bool = True,
    ) -> None:
        super().__init__()
        self.direction = direction
        self.gate_on_raw_input = gate_on_raw_input
        self.add_residual = add_residual
        self.precision = precision
        self.recompute = recompute
        self.norm_in = nn.LayerNorm(channels)
        self.a = nn.Linear(channels, hidden, bias)
        self.a_gate = nn.Linear(channels, hidden, bias)
        self.b = nn.Linear(channels, hidden, bias)
        self.b_gate = nn.Linear(channels, hidden, bias)
        self.norm_out = nn.LayerNorm(hidden)
        self.out = nn.Linear(hidden, channels, bias)
        self.out_gate = nn.Linear(channels, channels, bias)

    def forward(self, z: Tensor, mask: Tensor | None = None) -> Tensor:
        return triangle_update(
            z,
            self,
            self.direction,
            mask,
            gate_on_raw_input=self.gate_on_raw_input,
            add_residual=self.add_residual,
            precision=self.precision,
            recompute=self.recompute,
        )
