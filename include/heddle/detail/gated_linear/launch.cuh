#pragma once

#include <heddle/detail/gated_linear/arguments.cuh>
#include <heddle/detail/gated_linear/backward.cuh>
#include <heddle/detail/gated_linear/cpu.cuh>
#include <heddle/detail/gated_linear/forward.cuh>
