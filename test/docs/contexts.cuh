#pragma once

// The variables that the snippets of each page of the manual take for granted. They are compiled and never linked.

#include <heddle/gaussian_mixture.cuh>
#include <heddle/heddle.cuh>
#include <heddle/triangle_update.cuh>

namespace manual {

using heddle::index_t;

template <std::size_t Rank, class T = float>
using array = cuda::std::mdspan<T, cuda::std::dextents<index_t, Rank>>;
using indices = array<1, int>;
using pattern = heddle::csr<indices, indices>;
using norm_layer = heddle::layer_norm<array<1>, array<1>>;
using linear_layer = heddle::linear<array<2>, array<1>>;
using gate_layer = heddle::gate<array<2>, array<1>>;

extern heddle::gpu on;

namespace calls {
extern cudaStream_t stream;
extern float *x, *y;
extern int* index;
extern index_t rows, columns, picks;
}  // namespace calls

namespace cholesky {
extern array<3> a, l, dl, da;
extern indices info;
}  // namespace cholesky

namespace contributing {
extern array<2> p, q, d;
}

namespace csr_format {
extern pattern a;
extern indices rows, columns, offsets, sorted_columns, order, new_offsets, new_columns, row_degrees, column_degrees;
}  // namespace csr_format

namespace fold_edges {
extern pattern a;
extern array<2> x, y;
extern index_t nodes;
constexpr index_t width = 64;
__device__ float* data;
}  // namespace fold_edges

namespace gated_linear {
extern array<2> x, y, w, w_gate, dy, dx, dw;
extern array<1> gamma, beta, b, b_gate, m, dgamma, dbeta, db;
}  // namespace gated_linear

namespace gather {
extern array<2> x, y;
extern indices index, inverse;
}  // namespace gather

namespace gaussian_mixture {
extern array<1> weights, y, dweights, dy;
extern array<2> points, means, dmeans, dpoints;
extern array<3> factors, dfactors;
extern array<0, double> total;
extern heddle::gaussian_mixture<array<1>, array<2>, array<3>> mixture;
extern double* pointer;
extern index_t k, d;
}  // namespace gaussian_mixture

namespace graph_attention {
extern pattern a, transpose;
extern indices order;
extern array<2> targets, sources, totals, dtargets, dsources;
extern array<3> p, q, v, y, dy, dv;
extern index_t seed;
}  // namespace graph_attention

namespace graph_layers {
extern pattern a;
extern array<1> scores, weights, totals, dweights, dscores;
extern array<2> p, q, attention;
extern array<3> targets, sources, features, attended;
}  // namespace graph_layers

namespace logsumexp {
extern array<2> x, p, dp, dx;
extern array<1> y, dy, losses, dlosses;
extern indices targets;
constexpr float temperature = 2;
}  // namespace logsumexp

namespace model_weights {
using namespace heddle;
using heddle::triangle_update;  // and not the page of that name
struct stored_layer {
  float *weight, *weights, *bias, *scale, *offset;
};
extern stored_layer layer_norm_input, left_projection, left_gate, right_projection, right_gate, center_layer_norm,
    output_projection, gating_linear, projection, linear_a_p, linear_ab_p, norm_in, norm_out, p_in, g_in, p_out, g_out;
extern triangle_weights<norm_layer, linear_layer, gate_layer, linear_layer, gate_layer, norm_layer, linear_layer,
                        gate_layer>
    weights;
extern direction edges;
extern array<3> z;
extern array<2> m;
extern index_t c, h;
array<2> transposed(float* w, index_t out, index_t in);
}  // namespace model_weights

namespace nearest_neighbors {
extern array<2> p, q, distances;
extern array<1, int> offsets;
extern array<2, int> indices;
}  // namespace nearest_neighbors

namespace nearest_neighbors_backward {
extern array<2> p, q, distances, d_distances, dp, dq;
extern array<2, int> indices;
}  // namespace nearest_neighbors_backward

namespace pairwise_distance {
extern array<2> p, q, d, dd, dp, dq;
extern array<2, std::uint8_t> bytes;
}  // namespace pairwise_distance

namespace pairwise_reduce {
extern array<2> p, q, v, products, shifted;
extern array<1, int> counts;
extern array<1> y;
}  // namespace pairwise_reduce

namespace radius_neighbors {
extern array<2> p, q, x, y;
extern indices offsets, columns;
extern void* memory;
extern index_t m;
}  // namespace radius_neighbors

namespace spmm {
extern pattern a, transpose;
extern indices offsets, columns, degrees, order;
extern array<1> values, dvalues;
extern array<2> x, y, dx, dy;
__device__ float* bias;
}  // namespace spmm

namespace triangle_update {
extern norm_layer norm_in, norm_out;
extern linear_layer a, b, out, da, db, dout;
extern gate_layer a_gate, b_gate, out_gate, da_gate, db_gate, dout_gate;
extern decltype(model_weights::weights) weights, dweights;
extern array<3> z, y, dy, dz;
extern std::byte* memory;
extern array<2> m;
}  // namespace triangle_update

}  // namespace manual
