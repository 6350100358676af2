#pragma once

#include <heddle/detail/cholesky/cpu_factor.cuh>
#include <heddle/detail/cholesky/cpu_solve.cuh>
#include <heddle/detail/cholesky/log_determinant.cuh>
#include <heddle/detail/cholesky/panels.cuh>

namespace heddle::detail {

inline constexpr int largest_factor_tile = 128;

/// The tuning table: threads per matrix, by the order that it is padded to.
constexpr int factor_threads(int order, bool solves) {
  if (order <= 8 && !solves) return 1;
  if (order <= 32) return order / 2;
  return order == 64 && !solves ? 64 : 256;
}

constexpr int padded_factor_order(index_t order) {
  int padded = 4;
  while (padded < order && padded < largest_factor_tile) padded *= 2;
  return padded;
}

template <class Problem>
inline constexpr bool is_solve = false;
template <class Real>
inline constexpr bool is_solve<solve_problem<Real>> = true;

template <class Problem, int Order>
using factor_tile = tile<Order, factor_threads(Order, is_solve<Problem>)>;

/// MayExceed says whether the order may be past the tile's.
template <bool MayExceed, class Problem, int N, int Threads>
static void launch_on_tile(gpu_context& call, const Problem& problem, tile<N, Threads> choice) {
  const index_t order = problem.l.first.rows;
  if (order <= N) {
    if constexpr (is_solve<Problem>) {
      launch_solve(call, problem, choice);
    } else {
      launch_cholesky(call, problem, choice);
    }
  } else if constexpr (MayExceed && Threads > warp_size) {
    launch_in_panels(call, problem, choice);
  } else {
    call.fail(errc::invalid_argument, "the matrices have order ", order, " but the limit for this tile is ", N);
  }
}

/// Order is the matrices' order if the view's type fixes it, else -1.
template <index_t Order, int Padded = padded_factor_order(Order), class Problem, class Tile>
static void launch_by_order(gpu_context& call, const Problem& problem, [[maybe_unused]] Tile choice) {
  if constexpr (!is_absent<Tile>) {
    launch_on_tile<(Order < 0 || Order > Tile::first)>(call, problem, choice);
  } else if constexpr (Order >= 0 || Padded == largest_factor_tile) {
    launch_on_tile<(Order < 0 || Order > Padded)>(call, problem, factor_tile<Problem, Padded>{});
  } else if (problem.l.first.rows <= Padded) {
    launch_on_tile<false>(call, problem, factor_tile<Problem, Padded>{});
  } else {
    launch_by_order<Order, 2 * Padded>(call, problem, choice);
  }
}

template <index_t Order, class Real, class Tile>
static void run_cholesky(gpu_context& call, const cholesky_problem<Real>& problem, Tile choice) {
  launch_by_order<Order>(call, problem, choice);
}

template <index_t Order, class Real, class Tile>
static void run_solve(gpu_context& call, const solve_problem<Real>& problem, Tile choice) {
  launch_by_order<Order>(call, problem, choice);
}

}  // namespace heddle::detail
