"""The shapes of the operators' results, for torch.compile and torch.export. All results are contiguous."""

import torch
from torch import Tensor
from torch.library import register_fake

from ._library import ops


def _empty_with(x: Tensor, dim: int, extent: int) -> Tensor:
    shape = list(x.shape)
    shape[dim] = extent
    return x.new_empty(shape)


def _like_first(x: Tensor, *_: object) -> Tensor:
    return x.new_empty(x.shape)


def _gather(x: Tensor, index: Tensor, dim: int) -> Tensor:
    return _empty_with(x, dim, index.shape[dim] if index.dim() == x.dim() else index.numel())


def _scatter_add(x: Tensor, index: Tensor, dim: int, size: int) -> Tensor:
    return _empty_with(x, dim, size)


def _sparse_product(offsets: Tensor, columns: Tensor, x: Tensor, *_: object) -> Tensor:
    return _empty_with(x, 0, offsets.numel() - 1)


def _sddmm(offsets: Tensor, columns: Tensor, p: Tensor, q: Tensor) -> Tensor:
    return p.new_empty(columns.shape)


def _sorted_edges(first: Tensor, columns: Tensor, rows: int) -> tuple[Tensor, ...]:
    dtype = torch.promote_types(first.dtype, columns.dtype)
    return tuple(columns.new_empty(size, dtype=dtype) for size in (rows + 1, columns.numel(), columns.numel()))


def _logsumexp(x: Tensor, dim: int) -> Tensor:
    shape = list(x.shape)
    del shape[dim]
    return x.new_empty(shape)


def _cholesky(a: Tensor) -> tuple[Tensor, Tensor]:
    return a.new_empty(a.shape), a.new_empty(a.shape[:-2], dtype=torch.int32)


def _triangular_solve(factor: Tensor, b: Tensor, transposed: bool) -> Tensor:
    return b.new_empty(b.shape)


def _mixture_log_likelihood(points: Tensor, *_: object) -> Tensor:
    return points.new_empty(points.shape[:1])


def _pairwise_distance(p: Tensor, q: Tensor, *_: object) -> Tensor:
    return _empty_with(p, -1, q.shape[-2])


def _gated_linear(x: Tensor, gamma: Tensor, beta: Tensor, w: Tensor, *_: object) -> Tensor:
    return _empty_with(x, -1, w.shape[0])


register_fake(ops.gather.default, _gather)
register_fake(ops.scatter_add.default, _scatter_add)
register_fake(ops.spmm.default, _sparse_product)
register_fake(ops.gcn_aggregate.default, _sparse_product)
register_fake(ops.sddmm.default, _sddmm)
register_fake(ops.coo_to_csr.default, _sorted_edges)
register_fake(ops.csr_transpose.default, _sorted_edges)
register_fake(ops.logsumexp.default, _logsumexp)
register_fake(ops.softmax.default, _like_first)
register_fake(ops.cholesky.default, _cholesky)
register_fake(ops.triangular_solve.default, _triangular_solve)
register_fake(ops.mixture_log_likelihood.default, _mixture_log_likelihood)
register_fake(ops.pairwise_distance.default, _pairwise_distance)
register_fake(ops.weighted_differences.default, _like_first)
register_fake(ops.gated_linear.default, _gated_linear)
register_fake(ops.triangle_update.default, _like_first)
