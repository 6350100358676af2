#pragma once

// The family's launchers, on both executors: run_cholesky, run_solve, run_log_determinant, run_product and the
// gradients'.

#include <heddle/detail/cholesky/backward.cuh>
#include <heddle/detail/cholesky/dispatch.cuh>
#include <heddle/detail/cholesky/log_determinant.cuh>
