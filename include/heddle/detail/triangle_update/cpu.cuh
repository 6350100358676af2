#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/common/planes.cuh>

namespace heddle::detail {

template <class Arithmetic, class T, class O>
void contract_planes(cpu_context& call, direction edges, const planes<T>& a, const planes<T>& b, const planes<O>& o,
                     void* /*workspace*/) {
  for (index_t plane = 0; plane < o.count && call.ok(); ++plane) {
    const auto at = [&](const planes<T>& operand, index_t node, index_t k) {
      return convert<double>(edges == incoming ? operand[plane](k, node) : operand[plane](node, k));
    };
    for (index_t i = 0; i < o.n; ++i) {
      for (index_t j = 0; j < o.n; ++j) {
        double sum = 0;
        for (index_t k = 0; k < o.n; ++k) sum += at(a, i, k) * at(b, j, k);
        o[plane](i, j) = convert<O>(sum);
      }
    }
  }
}

}  // namespace heddle::detail
