"""The public functions: each names its operator's arguments and gives their defaults."""

from typing import Literal

import torch
from torch import Tensor, nn

from ._library import ops


def gather(x: Tensor, index: Tensor, dim: int) -> Tensor:
    """`x.index_select(dim, index)` for an index of one axis, and `x.gather(dim, index)` for one of x's rank."""
    return ops.gather(x, index, dim)


def scatter_add(x: Tensor, index: Tensor, dim: int, size: int) -> Tensor:
    """Adds x's slices into `size` slices of zeros along `dim`, in a fixed order. It is the gradient of `gather`."""
    return ops.scatter_add(x, index, dim, size)


def spmm(offsets: Tensor, columns: Tensor, x: Tensor, values: Tensor | None = None) -> Tensor:
    """A CSR matrix times x of [columns, features]. Without `values`, its entries are 1."""
    return ops.spmm(offsets, columns, x, values)


def gcn_aggregate(
    offsets: Tensor, columns: Tensor, x: Tensor, degrees: Tensor, column_degrees: Tensor | None = None
) -> Tensor:
    """`spmm` with entries of 1 / sqrt(row's degree * column's degree), or 0 where either degree is 0."""
    return ops.gcn_aggregate(offsets, columns, x, degrees, degrees if column_degrees is None else column_degrees)


def sddmm(offsets: Tensor, columns: Tensor, p: Tensor, q: Tensor) -> Tensor:
    """For each edge of a CSR pattern, the dot product of p[row] and q[column]."""
    return ops.sddmm(offsets, columns, p, q)


def coo_to_csr(rows: Tensor, columns: Tensor, row_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets and columns of a list of edges, and for each of the columns its place in the list."""
    return ops.coo_to_csr(rows, columns, row_count)


def csr_transpose(offsets: Tensor, columns: Tensor, column_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets and columns of the transpose, and for each of its edges the place that it had before."""
    return ops.csr_transpose(offsets, columns, column_count)


def logsumexp(x: Tensor, dim: int) -> Tensor:
    """log(sum(exp(x))) along `dim`, without overflow."""
    return ops.logsumexp(x, dim)


def softmax(x: Tensor, dim: int) -> Tensor:
    """exp(x) / sum(exp(x)) along `dim`. A line of only -inf gives zeros."""
    return ops.softmax(x, dim)


def cholesky(a: Tensor) -> tuple[Tensor, Tensor]:
    """The lower factors of [..., n, n] and LAPACK's info, as `torch.linalg.cholesky_ex`. A failed factor is all NaN.

    Only the lower triangle of `a` is read, so only it gets a gradient.
    """
    return ops.cholesky(a)


def triangular_solve(factor: Tensor, b: Tensor, *, transposed: bool = False) -> Tensor:
    """Solves L x = b, or L^T x = b, for lower triangles L of [..., n, n] and b of [..., n, k]."""
    return ops.triangular_solve(factor, b, transposed)


def mixture_log_likelihood(points: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    """The log-density of each point under a Gaussian mixture, given the Cholesky factors of its covariances."""
    return ops.mixture_log_likelihood(points, weights, means, factors)


def pairwise_distance(
    p: Tensor, q: Tensor, metric: Literal["euclidean", "manhattan"] = "euclidean", *, eps: float = 0.0
) -> Tensor:
    """The distances from [..., n, k] to [..., m, k], as [..., n, m]. Euclidean ones are sqrt(square + eps)."""
    return ops.pairwise_distance(p, q, metric, eps)


def gated_linear(
    x: Tensor, norm: nn.LayerNorm, value: nn.Linear, gate: nn.Linear, mask: Tensor | None = None
) -> Tensor:
    """`value(norm(x)) * gate(norm(x)).sigmoid()`, times `mask[..., None]`. It has no gradient."""
    gamma = _weight_of(norm, x)
    beta = torch.zeros_like(gamma) if norm.bias is None else norm.bias
    return ops.gated_linear(x, gamma, beta, value.weight, value.bias, gate.weight, gate.bias, mask, norm.eps)


def triangle_update(
    z: Tensor,
    layers: nn.Module,
    direction: Literal["incoming", "outgoing"],
    mask: Tensor | None = None,
    *,
    gate_on_raw_input: bool = False,
) -> Tensor:
    """AlphaFold's triangle update of z, which is [batch, n, n, channels] or [n, n, channels]. It has no gradient.

    `layers` has the LayerNorms `norm_in` and `norm_out`, and the Linears `a`, `a_gate`, `b`, `b_gate`, `out` and
    `out_gate`.
    """
    if direction not in ("incoming", "outgoing"):
        raise ValueError(f"the direction is {direction!r} but must be 'incoming' or 'outgoing'")
    if z.dim() == 3:
        batched_mask = None if mask is None else mask[None]
        return triangle_update(z[None], layers, direction, batched_mask, gate_on_raw_input=gate_on_raw_input)[0]
    parts = [getattr(layers, name) for name in ("norm_in", "a", "a_gate", "b", "b_gate", "norm_out", "out", "out_gate")]
    return ops.triangle_update(
        z,
        [_weight_of(part, z) for part in parts],
        [part.bias for part in parts if part.bias is not None],
        [int(part.bias is not None) for part in parts],
        mask,
        direction == "incoming",
        gate_on_raw_input,
        parts[0].eps,
        parts[5].eps,
    )


def synchronize(device: torch.device | str | int | None = None) -> None:
    """Waits for a GPU, by default the current one, and raises if an operator has met bad data there."""
    where = torch.device("cuda" if device is None else device)
    if where.type == "cuda" and torch.cuda.is_initialized():
        torch.cuda.synchronize(where)
        ops.check(where)


def _weight_of(layer: nn.LayerNorm | nn.Linear, like: Tensor) -> Tensor:
    if isinstance(layer, nn.RMSNorm):
        raise TypeError("a norm must be a LayerNorm, not an RMSNorm")
    if isinstance(layer, nn.LayerNorm) and not layer.elementwise_affine:
        return like.new_ones(layer.normalized_shape)
    return layer.weight
