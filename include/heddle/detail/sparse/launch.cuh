#pragma once

#include <heddle/detail/sparse/cpu.cuh>
#include <heddle/detail/sparse/edge_softmax.cuh>
#include <heddle/detail/sparse/sddmm.cuh>
#include <heddle/detail/sparse/spmm.cuh>

// The family's three launchers, on both executors: run_spmm, run_sddmm and run_edge_softmax.
