// Each function registers the workloads of one file.
#pragma once

#include "support/suite.hpp"

namespace bench {

void add_ceilings(suite& all);
void add_gather(suite& all);
void add_logsumexp(suite& all);
void add_softmax(suite& all);
void add_spmm(suite& all);
void add_spmm_shapes(suite& all);
void add_graph_attention(suite& all);
void add_scatter_add(suite& all);
void add_cholesky(suite& all);
void add_gaussian_mixture(suite& all);
void add_pairwise_distance(suite& all);
void add_pairwise_reduce(suite& all);
void add_nearest_neighbors(suite& all);
void add_radius_neighbors(suite& all);
void add_gemm(suite& all);
void add_gated_linear(suite& all);
void add_triangle_update(suite& all);

}  // namespace bench
