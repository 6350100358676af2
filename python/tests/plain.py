"""The same computations in plain PyTorch."""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


def random_graph(rows, columns, mean_degree, dtype=torch.int64):
    """CSR offsets and columns, with empty rows and repeated edges."""
    degrees = torch.randint(0, 2 * mean_degree + 1, (rows,))
    offsets = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
    return offsets.to(dtype), torch.randint(0, columns, (int(offsets[-1]),), dtype=dtype)


def rows_of(offsets):
    return torch.repeat_interleave(offsets.diff().long())


def spmm(offsets, columns, x, values=None, reduce="sum"):
    terms = (
        x[columns] if values is None else x[columns] * values.reshape(values.shape + (1,) * (x.dim() - values.dim()))
    )
    bounds = offsets.tolist()
    if reduce == "sum":
        return x.new_zeros(len(offsets) - 1, *x.shape[1:]).index_add(0, rows_of(offsets), terms)
    fold = {"mean": torch.mean, "max": torch.amax, "min": torch.amin}[reduce]
    return torch.stack([fold(terms[a:b], 0) if a < b else x.new_zeros(x.shape[1:]) for a, b in pairwise(bounds)])


def sddmm(offsets, columns, p, q):
    return (p[rows_of(offsets)] * q[columns]).sum(-1)


def edge_softmax(offsets, scores):
    return torch.cat([row.softmax(0) for row in scores.split(offsets.diff().tolist())])


def edge_logsumexp(offsets, scores):
    return torch.stack([row.logsumexp(0) for row in scores.split(offsets.diff().tolist())])


def graph_attention(offsets, columns, p, q, v, score, bias, weights=1):
    if score == "dot":
        scores = sddmm(offsets, columns, p, q) / math.sqrt(p.shape[-1])
    else:
        scores = functional.leaky_relu(p[rows_of(offsets)] + q[columns], 0.2) * weights
    return spmm(offsets, columns, v, edge_softmax(offsets, (scores.sum(-1) if score == "gatv2" else scores) + bias))


def gcn_conv(edge_index, x):
    """What PyG's GCNConv does after its linear layer, by a dense matrix."""
    links = x.new_zeros(len(x), len(x)).index_put(tuple(edge_index.flip(0)), x.new_ones(()), accumulate=True)
    scales = links.fill_diagonal_(1).sum(1).rsqrt()
    return scales[:, None] * links * scales @ x


def mixture_terms(points, weights, means, factors):
    whitened = torch.linalg.solve_triangular(factors, (points[..., None, :] - means)[..., None], upper=False)
    normalisers = factors.diagonal(0, 1, 2).log().sum(1) + means.shape[1] * math.log(2 * math.pi) / 2
    return weights.log() - normalisers - whitened.square().sum((-2, -1)) / 2


def em_step(points, weights, means, factors, sample_weights, regularization):
    terms = mixture_terms(points, weights, means, factors)
    shares = terms.softmax(1) * sample_weights[:, None]
    centres = shares.T @ points / shares.sum(0)[:, None]
    covariances = torch.stack([points.T.cov(correction=0, aweights=each) for each in shares.T])
    factors = torch.linalg.cholesky(covariances + regularization * torch.eye(points.shape[1], dtype=points.dtype))
    return shares.sum(0) / shares.sum(), centres, factors, terms.logsumexp(1) @ sample_weights


def gaps(p, q):
    return p[..., :, None, :] - q[..., None, :, :]


def cosine_distances(p, q):
    return 1 - functional.normalize(p, dim=-1) @ functional.normalize(q, dim=-1).mT


def periodic_distances(p, q, edges):
    """Tries every image within four cells."""
    edges = p.new_tensor(edges)
    steps = torch.cartesian_prod(*[torch.arange(-4, 5, dtype=p.dtype)] * len(edges)).view(-1, len(edges)) @ edges
    return (gaps(p, q)[..., None, :] + steps).norm(dim=-1).amin(-1)


def gcn_aggregate(offsets, columns, x, degrees, column_degrees=None):
    product = degrees[rows_of(offsets)] * (degrees if column_degrees is None else column_degrees)[columns]
    return spmm(offsets, columns, x, torch.where(product == 0, 0, product.to(x.dtype).rsqrt()))


def distances(p, q, eps=0.0):
    return (gaps(p, q).square().sum(-1) + eps).sqrt()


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
