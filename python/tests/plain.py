"""The same computations in plain PyTorch."""

import torch
from torch import nn


def random_graph(rows, columns, mean_degree, dtype=torch.int64):
    """CSR offsets and columns, with empty rows and repeated edges."""
    degrees = torch.randint(0, 2 * mean_degree + 1, (rows,))
    offsets = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
    return offsets.to(dtype), torch.randint(0, columns, (int(offsets[-1]),), dtype=dtype)


def rows_of(offsets):
    return torch.repeat_interleave(offsets.diff().long())


def spmm(offsets, columns, x, values=None):
    terms = x[columns] if values is None else x[columns] * values[:, None]
    return x.new_zeros(len(offsets) - 1, x.shape[1]).index_add(0, rows_of(offsets), terms)


def gcn_aggregate(offsets, columns, x, degrees, column_degrees=None):
    product = degrees[rows_of(offsets)] * (degrees if column_degrees is None else column_degrees)[columns]
    return spmm(offsets, columns, x, torch.where(product == 0, 0, product.to(x.dtype).rsqrt()))


def distances(p, q, eps=0.0):
    return ((p[..., :, None, :] - q[..., None, :, :]).square().sum(-1) + eps).sqrt()


class Permute(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.register_buffer("perm", torch.randperm(size))

    def forward(self, x):
        return x[:, self.perm]


class GCNAggregation(nn.Module):
    def forward(self, offsets, columns, x, degrees):
        return gcn_aggregate(offsets, columns, x, degrees)


class PairwiseDistance(nn.Module):
    def forward(self, p):
        return distances(p, p, 1e-8)


class TriangleUpdate(nn.Module):
    def __init__(self, channels, hidden, direction, bias=True, gate_on_raw_input=False):
        super().__init__()
        self.equation = "...kic,...kjc->...ijc" if direction == "incoming" else "...ikc,...jkc->...ijc"
        self.gate_on_raw_input = gate_on_raw_input
        self.norm_in, self.norm_out = nn.LayerNorm(channels), nn.LayerNorm(hidden)
        self.a, self.a_gate, self.b, self.b_gate = (nn.Linear(channels, hidden, bias) for _ in range(4))
        self.out, self.out_gate = nn.Linear(hidden, channels, bias), nn.Linear(channels, channels, bias)
        for parameter in [*self.norm_in.parameters(), *self.norm_out.parameters()]:
            nn.init.uniform_(parameter, 0.5, 1.5)

    def forward(self, z, mask=None):
        n = self.norm_in(z)
        kept = 1 if mask is None else mask[..., None]
        o = torch.einsum(
            self.equation, kept * self.a(n) * self.a_gate(n).sigmoid(), kept * self.b(n) * self.b_gate(n).sigmoid()
        )
        return self.out(self.norm_out(o)) * self.out_gate(z if self.gate_on_raw_input else n).sigmoid()
