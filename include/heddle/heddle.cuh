#pragma once

// Every call but those of <heddle/triangle_update.cuh>, which needs cuBLAS, of <heddle/csr_format.cuh>,
// <heddle/scatter_add.cuh>, <heddle/radius_neighbors.cuh> and <heddle/nearest_neighbors_backward.cuh>, which are slow
// to compile, and of <heddle/gaussian_mixture.cuh>, which is built on these.

#include <heddle/cholesky.cuh>
#include <heddle/cross_entropy.cuh>
#include <heddle/edge_softmax.cuh>
#include <heddle/fold_edges.cuh>
#include <heddle/gated_linear.cuh>
#include <heddle/gather.cuh>
#include <heddle/graph_attention.cuh>
#include <heddle/logsumexp.cuh>
#include <heddle/pairwise_distance.cuh>
#include <heddle/sddmm.cuh>
#include <heddle/softmax_backward.cuh>
#include <heddle/spmm.cuh>
