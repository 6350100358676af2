#include <heddle/triangle_update.cuh>

#include "arrays.cuh"

heddle::status call_triangle_update_backward(arrays a) {
  const heddle::layer_norm norm{a.of<real, 1, 128>(), a.of<real, 1, 128>()};
  const heddle::linear linear{a.of<element, 2, 128>()};
  const heddle::gate gate{a.of<element, 2, 128>()};
  const heddle::triangle_weights weights{norm, linear, gate, linear, gate, norm, linear, gate};
  return heddle::triangle_update_backward(heddle::gpu{}, heddle::incoming, a.of<element, 3, 128>(), weights,
                                          a.of<element, 3, 128>(), a.of<element, 3, 128>(), weights, std::nothrow);
}
