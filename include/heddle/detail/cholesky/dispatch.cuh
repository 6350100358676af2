#pragma once

#include <heddle/detail/cholesky/cpu_factor.cuh>
#include <heddle/detail/cholesky/cpu_solve.cuh>
#include <heddle/detail/cholesky/panels.cuh>
#include <heddle/detail/cholesky/solve_small.cuh>
#include <heddle/detail/cholesky/solve_striped.cuh>

// Which kernel takes a problem. Order is the matrices' order if a view's type fixes it, and else -1.

namespace heddle::detail {

/// In place of a tile, for few matrices: only the kernels that take any order, which is quicker to compile.
struct any_order {};

template <index_t Order, class Real>
static void run_cholesky(gpu_context& call, const cholesky_problem<Real>& problem, any_order /*tile*/) {
  if (problem.l.first.rows <= largest_tiled_order<Real>(call.device())) {
    launch_tiled_factor(call, problem);
  } else if constexpr (Order < 0 || Order > panel_order) {
    factor_in_panels(call, problem);
  }
}

template <index_t Order, class Real, int N, int Threads>
static void run_cholesky(gpu_context& call, const cholesky_problem<Real>& problem, tile<N, Threads> choice) {
  const index_t order = problem.l.first.rows;
  if (order <= N) {
    launch_register_factor(call, problem, choice);
  } else if constexpr (Threads > warp_size && (Order < 0 || Order > N)) {
    run_cholesky<Order>(call, problem, any_order{});
  } else {
    call.fail(errc::invalid_argument, "the matrices have order ", order, " but the limit for this tile is ", N);
  }
}

template <index_t Order, int Padded = 4, class Real>
static void run_cholesky(gpu_context& call, const cholesky_problem<Real>& problem, absent /*tile*/) {
  if constexpr (Order < 0 || register_factor_order(Order) == Padded) {
    if (register_factor_order(problem.l.first.rows) == Padded) {
      launch_register_factor(call, problem, tile<Padded, register_factor_lanes(Padded)>{});
      return;
    }
  }
  if constexpr (Padded < 32) {
    run_cholesky<Order, register_factor_order(Padded + 1)>(call, problem, absent{});
  } else if constexpr (Order < 0 || register_factor_order(Order) == 0) {
    run_cholesky<Order>(call, problem, any_order{});
  }
}

/// Whether a solve of that order may have right-hand sides that are not evenly spaced.
template <class Real>
bool solves_on_chip(const gpu_context& call, index_t order) {
  return vector_strips<Real>::most_warps(order, call.device()) > 0;
}

template <index_t Order, class Real>
static void run_solve(gpu_context& call, const solve_problem<Real>& problem, any_order /*choice*/) {
  if (solves_on_chip<Real>(call, problem.x.length)) {
    launch_strip_solve(call, problem);
  } else if constexpr (Order < 0 || Order > panel_order) {
    solve_in_panels(call, problem);
  }
}

template <index_t Order, class Real>
static void run_solve(gpu_context& call, const solve_problem<Real>& problem, absent /*choice*/ = {}) {
  const index_t order = problem.x.length;
  if constexpr (Order <= 4) {
    if (order <= 4) return launch_small_solve<4>(call, problem);
  }
  if constexpr (Order < 0 || (4 < Order && Order <= largest_thread_order)) {
    if (order <= largest_thread_order) return launch_small_solve<largest_thread_order>(call, problem);
  }
  if constexpr (Order < 0 || (largest_thread_order < Order && Order <= largest_shared_thread_order)) {
    if (order <= largest_shared_thread_order && problem.columns() > 1) {
      return launch_small_solve<largest_shared_thread_order>(call, problem);
    }
  }
  if constexpr (Order < 0 || Order > largest_thread_order) {
    if (problem.has_identity() || problem.columns() > most_striped_columns || !solves_on_chip<Real>(call, order)) {
      run_solve<Order>(call, problem, any_order{});
    } else {
      launch_striped_solve(call, problem);
    }
  }
}

}  // namespace heddle::detail
