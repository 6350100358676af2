#pragma once

#include <heddle/block/distance_tile.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/cholesky/factor.cuh>
#include <heddle/detail/cholesky/solve.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/common/tile_grid.cuh>
#include <heddle/functors/metric.cuh>

// Orders past the tile: the kernels for a tile take the diagonal blocks in turn, and a product updates the rest.

namespace heddle::detail {

inline constexpr int update_tile = 64;
template <class Real>
using update_product = block::distance_tile<Real, update_tile, update_tile>;

/// c -= p * q^T. With `lower`, it may skip entries above the diagonal.
template <class Real>
struct product_update {
  matrix_set<const Real> p, q;
  matrix_set<Real> c;
  bool lower;
};

template <class Real>
static __global__ void __launch_bounds__(update_product<Real>::threads)
    subtract_product_kernel(const __grid_constant__ product_update<Real> update,
                            tile_grid<update_tile, update_tile> tiles) {
  using product = update_product<Real>;
  auto& shared = block::dynamic_storage<typename product::storage>();
  for (index_t t = blockIdx.x; t < tiles.size(); t += gridDim.x) {
    const auto [b, i, j] = tiles[t];
    if (update.lower && j > i) continue;
    typename product::distances own;
    product::compute(shared, update.p[b].from(i, 0), update.q[b].from(j, 0), inner_product{}, own);
    const matrix<Real> to = update.c[b].from(i, j);
#pragma unroll
    for (int r = 0; r < product::own_rows; ++r) {
#pragma unroll
      for (int c = 0; c < product::own_columns; ++c) {
        const bool exists = product::row(r) < to.rows && product::column(c) < to.columns;
        if (exists) to(product::row(r), product::column(c)) -= own[r][c];
      }
    }
  }
}

template <class Real>
static void subtract_product(gpu_context& call, const product_update<Real>& update) {
  const tile_grid<update_tile, update_tile> tiles(update.c);
  call.launch(subtract_product_kernel<Real>,
              {tiles.size(), update_product<Real>::threads, sizeof(typename update_product<Real>::storage)}, update,
              tiles);
}

/// The work on single entries of the output, before the panels or after them.
template <class Problem>
struct entry_pass {
  Problem problem;
  bool is_before;
  index_t rows, columns;

  HEDDLE_DEVICE void operator()(index_t at) const {
    visit(problem, at / columns / rows, at / columns % rows, at % columns);
  }

  template <class Real>
  HEDDLE_DEVICE void visit(const cholesky_problem<Real>& p, index_t b, index_t i, index_t j) const {
    Real& entry = p.l[b](i, j);
    if (is_before) {
      entry = j > i ? Real{0} : p.a[b](i, j) + (i == j ? p.shift(b) : Real{0});
    } else {
      entry = factor_entry(entry, i, j, p.info[b]);
    }
  }

  template <class Real>
  HEDDLE_DEVICE void visit(const solve_problem<Real>& p, index_t b, index_t i, index_t j) const {
    if (is_before) {
      p.x[b](i, j) = p.right_side(p.b[b], i, j);
    } else if (i > j) {
      p.store(p.x[b], i, j, p.x[b](i, j));
    }
  }
};

template <class Problem, class Real>
static void pass_over(gpu_context& call, const matrix_set<Real>& out, const Problem& problem, bool is_before) {
  for_each_index(call, out.batch.size * out.first.rows * out.first.columns,
                 entry_pass<Problem>{problem, is_before, out.first.rows, out.first.columns});
}

template <class Real, int N, int Threads>
static void launch_in_panels(gpu_context& call, const cholesky_problem<Real>& problem, tile<N, Threads> choice) {
  const matrix_set<Real>& l = problem.l;
  const index_t order = l.first.rows;
  pass_over(call, l, problem, true);
  for (index_t k = 0; k < order; k += N) {
    const matrix_set<Real> diagonal = l.part(k, k, N, N);
    launch_cholesky<Real>(call, {diagonal.as_const(), diagonal, problem.info, 0, {}, static_cast<int>(k)}, choice);
    if (k + N >= order) break;
    const matrix_set<Real> below = l.part(k + N, k, order, N);
    launch_solve<Real>(call, {diagonal.as_const(), below.transposed().as_const(), below.transposed(), true, false},
                       choice);
    subtract_product<Real>(call, {below.as_const(), below.as_const(), l.part(k + N, k + N, order, order), true});
  }
  pass_over(call, l, problem, false);
}

template <class Real, int N, int Threads>
static void launch_in_panels(gpu_context& call, const solve_problem<Real>& problem, tile<N, Threads> choice) {
  const auto& [l, b, x, forward, backward] = problem;
  const index_t order = x.first.rows;
  const index_t columns = x.first.columns;
  const auto solve_panel = [&](index_t k, bool is_forward) {
    const matrix_set<Real> panel = problem.x.part(k, 0, N, columns);
    launch_solve<Real>(call, {problem.l.part(k, k, N, N), panel.as_const(), panel, is_forward, !is_forward}, choice);
    return panel.transposed().as_const();
  };
  pass_over(call, x, problem, true);
  for (index_t k = 0; forward && k < order; k += N) {
    const auto solved = solve_panel(k, true);
    if (k + N >= order) break;
    subtract_product<Real>(call, {l.part(k + N, k, order, N), solved, x.part(k + N, 0, order, columns), false});
  }
  for (index_t k = (order - 1) / N * N; backward && k >= 0; k -= N) {
    const auto solved = solve_panel(k, false);
    subtract_product<Real>(call, {l.part(k, 0, N, k).transposed(), solved, x.part(0, 0, k, columns), false});
  }
  if (problem.is_inverse()) pass_over(call, x, problem, false);
}

}  // namespace heddle::detail
