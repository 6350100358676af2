"""Heddle's CUDA primitives as PyTorch operators, for CPU and CUDA tensors of any strides."""

from . import nn
from ._cholesky import cholesky, cholesky_inverse, cholesky_log_determinant, cholesky_solve, triangular_solve
from ._cross_entropy import cross_entropy
from ._csr_format import coo_to_csr, count_degrees, csr_transpose
from ._distances import nearest_neighbors, pairwise_distance
from ._edge_softmax import edge_logsumexp, edge_softmax
from ._gated_linear import gated_linear
from ._gather import gather, invert_permutation, scatter_add
from ._graph import Graph
from ._graph_attention import graph_attention
from ._kernel_sums import pairwise_gaussian, pairwise_logsumexp
from ._layers import LayerNormWeights, RMSNormWeights
from ._library import get_include, synchronize
from ._mixture import (
    mixture_em_step,
    mixture_labels,
    mixture_log_likelihood,
    mixture_responsibilities,
    mixture_statistics,
    mixture_update,
)
from ._segments import segment_reduce
from ._softmax import log_softmax, logsumexp, softmax
from ._sparse import gcn_aggregate, sddmm, spmm, spmm_extreme
from ._spatial_graphs import knn_graph, radius_graph
from ._swap import swap_triangle_updates
from ._triangle_update import triangle_update

__all__ = [
    "Graph",
    "LayerNormWeights",
    "RMSNormWeights",
    "cholesky",
    "cholesky_inverse",
    "cholesky_log_determinant",
    "cholesky_solve",
    "coo_to_csr",
    "count_degrees",
    "cross_entropy",
    "csr_transpose",
    "edge_logsumexp",
    "edge_softmax",
    "gated_linear",
    "gather",
    "gcn_aggregate",
    "get_include",
    "graph_attention",
    "invert_permutation",
    "knn_graph",
    "log_softmax",
    "logsumexp",
    "mixture_em_step",
    "mixture_labels",
    "mixture_log_likelihood",
    "mixture_responsibilities",
    "mixture_statistics",
    "mixture_update",
    "nearest_neighbors",
    "nn",
    "pairwise_distance",
    "pairwise_gaussian",
    "pairwise_logsumexp",
    "radius_graph",
    "scatter_add",
    "sddmm",
    "segment_reduce",
    "softmax",
    "spmm",
    "spmm_extreme",
    "swap_triangle_updates",
    "synchronize",
    "triangle_update",
    "triangular_solve",
]
