#pragma once

#include <vector>

#include "support/tensor.hpp"

namespace test {

/// As [outer, length, inner].
inline const std::vector<shape> softmax_shapes{
    // Rows for a lane, a group of lanes, a block and a cluster, and past any chip.
    {1, 1, 1},
    {5000, 2, 1},
    {700, 3, 1},
    {90, 4, 1},
    {300, 12, 1},
    {130, 65, 1},
    {21, 1000, 1},
    {5, 9001, 1},
    {40, 30001, 1},
    {2, 140000, 1},
    // Interleaved lines: whole slabs and strips of them, in a block, in a cluster and in scratch.
    {3, 50, 8},
    {301, 16, 2},
    {2, 21, 1003},
    {2, 700, 67},
    {2, 3000, 5},
    {1, 2100, 130},
    {1, 40000, 3},
    {3, 0, 2}};

}  // namespace test
