#pragma once

#include <heddle/detail/cholesky/dispatch.cuh>

// The gradients, on both executors. With S the symmetric matrix whose lower triangle is that of L^T dL, the gradient of
// a factorisation is the lower triangle of L^-T S L^-1, with half its diagonal.

namespace heddle::detail {

template <class Real>
struct factor_gradient_problem {
  matrix_set<const Real> l, dl;
  matrix_set<Real> da;
};

inline constexpr int small_gradient_threads = 64;

template <class Real, int N>
static __global__ void __launch_bounds__(small_gradient_threads)
    small_factor_gradient_kernel(index_t first_job, const __grid_constant__ factor_gradient_problem<Real> problem) {
  using mover = warp::small_matrices<Real, N>;
  auto& shared =
      block::dynamic_storage<typename mover::storage[small_gradient_threads / warp_size]>()[thread_id() / warp_size];
  const index_t b = (first_job + blockIdx.x) * small_gradient_threads + thread_id();
  Real l[N][N];
  Real gradient[N][N];
  mover::load_lower(shared, problem.l.at_or_null(b), l);
  mover::load_lower(shared, problem.dl.at_or_null(b), gradient);
  thread::cholesky_backward(l, gradient);
  mover::store(shared, problem.da.at_or_null(b), gradient);
}

/// A block holds the whole gradient, with a column for each thread.
template <class Real>
static __global__ void __launch_bounds__(most_strip_warps* warp_size, sizeof(Real) == 4 ? min_blocks_per_sm(2) : 1)
    factor_gradient_kernel(index_t first_job, const __grid_constant__ factor_gradient_problem<Real> problem) {
  const index_t b = first_job + blockIdx.x;
  const matrix<const Real> l = problem.l[b];
  const int order = static_cast<int>(l.rows);
  const int column = thread_id();
  const bool exists = column < order;
  const vector_strips<Real> strips(order, order);
  strips.load(exists ? &problem.dl[b](0, column) : nullptr, problem.dl.first.row_stride, column);
  strips.multiply_by_transpose(l, 0);
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {  // the first pass mirrors the lower triangle, and the second transposes
    strips.transpose(/*swaps=*/side == 1);
    strips.template solve<true>(l, side - 1);
  }
  if (exists) strips.keep_lower_half(column);
  strips.store(exists ? &problem.da[b](0, column) : nullptr, problem.da.first.row_stride);
}

/// Returns false, having done nothing, if the gradient does not fit on chip.
template <index_t Order, class Real>
static bool try_fused_gradient(gpu_context& call, const factor_gradient_problem<Real>& problem) {
  const index_t order = problem.l.first.rows;
  const index_t count = problem.l.batch.size;
  const auto by_threads = [&](auto padded) {
    constexpr std::size_t bytes = sizeof(typename warp::small_matrices<Real, padded()>::storage);
    constexpr int threads = small_gradient_threads;
    call.launch_jobs(small_factor_gradient_kernel<Real, padded()>,
                     {ceil_div<index_t>(count, threads), threads, bytes * threads / warp_size}, problem);
    return true;
  };
  if constexpr (Order <= 4) {
    if (order <= 4) return by_threads(std::integral_constant<int, 4>{});
  }
  if constexpr (Order < 0 || (4 < Order && Order <= largest_thread_order)) {
    if (order <= largest_thread_order) return by_threads(std::integral_constant<int, largest_thread_order>{});
  }
  if constexpr (Order < 0 || Order > largest_thread_order) {
    const index_t warps = ceil_div<index_t>(order, warp_size);
    if (warps > vector_strips<Real>::most_warps(order, call.device())) return false;
    call.launch_jobs(
        factor_gradient_kernel<Real>,
        {count, static_cast<int>(warps) * warp_size, vector_strips<Real>::bytes(order, static_cast<int>(warps))},
        problem);
  }
  return true;
}

/// Mirrors the lower triangle, or keeps only that, with half its diagonal.
template <class Real>
struct triangle_pass {
  matrix_set<Real> all;
  bool mirrors;

  HEDDLE_HOST_DEVICE void operator()(index_t b, index_t i, index_t j) const {
    const matrix<Real> own = all[b];
    if (j >= i + int{mirrors}) own(i, j) = mirrors ? own(j, i) : lower_half(own(i, j), i, j);
  }
};

template <index_t Order, class Context, class Real>
static void run_cholesky_backward(Context& call, const factor_gradient_problem<Real>& problem) {
  constexpr bool on_gpu = std::is_same_v<Context, gpu_context>;
  if constexpr (on_gpu) {
    if (try_fused_gradient<Order>(call, problem)) return;
  }
  if constexpr (!on_gpu || Order < 0 || Order > 64) {
    const auto& [l, dl, da] = problem;
    run_product(call,
                product_problem<Real>{da, 1, {l.transposed(), {}}, {dl.transposed(), {}}, false, true, true, true});
    for_each_entry(call, da, triangle_pass<Real>{da, true});
    run_solve<Order>(call, solve_in_place(l, da, true), any_order{});
    run_solve<Order>(call, solve_in_place(l, da.transposed(), true), any_order{});
    for_each_entry(call, da, triangle_pass<Real>{da, false});
  }
}

/// A gradient that is not wanted is null. `forward` and `backward` are those of the solve that gave x.
template <class Real>
struct solve_gradient_problem {
  matrix_set<const Real> l, x, dx;
  matrix_set<Real> dl, db;
  bool forward, backward;
};

template <index_t Order, class Context, class Real>
static void run_solve_backward(Context& call, solve_gradient_problem<Real> problem) {
  auto& [l, x, dx, dl, db, forward, backward] = problem;
  const bool wants_l = dl.first.data != nullptr;
  const bool has_middle = forward && backward && wants_l;
  const index_t size = x.batch.size * x.first.rows * x.first.columns;
  const auto memory = call.template scratch<Real>(size * (int{db.first.data == nullptr} + 2 * int{has_middle}));
  if (!call.ok()) return;
  Real* next = memory.get();
  const auto take = [&] {
    return dense_matrices(std::exchange(next, next + size), problem.x.batch.size, problem.x.first.rows,
                          problem.x.first.columns);
  };
  const auto solve = [&](const matrix_set<const Real>& from, const matrix_set<Real>& to, bool first, bool second) {
    if (size > 0)
      run_solve<Order>(call, solve_problem<Real>{problem.l, columns_of(from), columns_of(to), first, second});
  };
  if (db.first.data == nullptr) db = take();
  if (!has_middle) {
    solve(dx, db, backward, forward);
    if (!wants_l) return;
    const matrix_set<const Real> of_b = db.as_const();
    run_product(call, product_problem<Real>{dl, -1, {forward ? of_b : x, {}}, {forward ? x : of_b, {}}, false, true});
    return;
  }
  // The solve is two triangular ones, with L^T x between them.
  const matrix_set<Real> middle = take();
  const matrix_set<Real> of_middle = take();
  run_product(call, product_problem<Real>{middle, 1, {l.transposed(), {}}, {x.transposed(), {}}, false, false, true});
  solve(dx, of_middle, true, false);
  solve(of_middle.as_const(), db, false, true);
  run_product(
      call, product_problem<Real>{dl, -1, {db.as_const(), x}, {middle.as_const(), of_middle.as_const()}, false, true});
}

template <class Real>
struct log_determinant_gradient {
  matrix_set<const Real> l;
  element_set<const Real> dy;
  matrix_set<Real> dl;

  HEDDLE_HOST_DEVICE void operator()(index_t b, index_t i, index_t j) const {
    dl[b](i, j) = i == j ? 2 * dy[b] / l[b](i, i) : Real{0};
  }
};

}  // namespace heddle::detail
