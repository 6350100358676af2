#pragma once

#include <heddle/detail/pairwise_distance/backward.cuh>
#include <heddle/detail/pairwise_distance/bind.cuh>
#include <heddle/detail/pairwise_distance/cpu.cuh>
#include <heddle/detail/pairwise_distance/nearest.cuh>
#include <heddle/detail/pairwise_distance/reduce.cuh>
#include <heddle/detail/pairwise_distance/store.cuh>

// The family's launchers, on both executors. with_point_pairs makes the first argument of run_pairwise_distance,
// run_pairwise_reduce and run_nearest_neighbors.
