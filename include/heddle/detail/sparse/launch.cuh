#pragma once

#include <heddle/detail/sparse/arguments.cuh>
#include <heddle/detail/sparse/cpu.cuh>
#include <heddle/detail/sparse/edge_softmax.cuh>
#include <heddle/detail/sparse/sddmm.cuh>
#include <heddle/detail/sparse/spmm.cuh>
#include <heddle/detail/sparse/spmm_backward.cuh>

// The family's launchers, on both executors: multiply_heads, run_sddmm and run_edge_rows. Other families build on its
// driver, run_fold, and on head_lanes.cuh.
