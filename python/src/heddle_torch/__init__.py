"""Heddle's CUDA primitives as PyTorch operators, for CPU and CUDA tensors of any strides."""

from . import _fakes, _gradients, nn  # noqa: F401  (the first two register themselves)
from ._functions import (
    cholesky,
    coo_to_csr,
    csr_transpose,
    gated_linear,
    gather,
    gcn_aggregate,
    logsumexp,
    mixture_log_likelihood,
    pairwise_distance,
    scatter_add,
    sddmm,
    softmax,
    spmm,
    synchronize,
    triangle_update,
    triangular_solve,
)

__all__ = [
    "cholesky",
    "coo_to_csr",
    "csr_transpose",
    "gated_linear",
    "gather",
    "gcn_aggregate",
    "logsumexp",
    "mixture_log_likelihood",
    "nn",
    "pairwise_distance",
    "scatter_add",
    "sddmm",
    "softmax",
    "spmm",
    "synchronize",
    "triangle_update",
    "triangular_solve",
]
