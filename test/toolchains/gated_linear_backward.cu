#include <heddle/gated_linear.cuh>

#include "arrays.cuh"

heddle::status call_gated_linear_backward(arrays a) {
  const heddle::layer_norm norm{a.of<real, 1, 128>(), a.of<real, 1, 128>()};
  const heddle::linear linear{a.of<element, 2, 128>()};
  const heddle::gate gate{a.of<element, 2, 128>()};
  return heddle::gated_linear_backward(heddle::gpu{}, a.of<element, 2, 128>(), norm, linear, gate,
                                       a.of<element, 2, 128>(), a.of<element, 2, 128>(), norm, linear, gate,
                                       std::nothrow);
}
