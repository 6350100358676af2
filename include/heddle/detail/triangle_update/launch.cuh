#pragma once

#include <heddle/detail/triangle_update/backward.cuh>
#include <heddle/detail/triangle_update/cpu_backward.cuh>
#include <heddle/detail/triangle_update/forward.cuh>
