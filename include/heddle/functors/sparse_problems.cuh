#pragma once

#include <heddle/core/options.cuh>
#include <heddle/functors/graph.cuh>

namespace heddle {

/// Option of sddmm: what is summed over the features, in place of p * q. It is called as f(p, q, head, feature).
template <class Function>
struct term {
  Function function;
};
template <class Function>
term(Function) -> term<Function>;

}  // namespace heddle
