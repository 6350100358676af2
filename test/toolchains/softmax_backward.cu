#include <heddle/softmax_backward.cuh>

#include "arrays.cuh"

heddle::status call_softmax_backward(arrays a) {
  return heddle::softmax_backward(heddle::gpu{}, a.of<element, 2>(), a.of<element, 2>(), a.of<element, 2>(), 1,
                                  std::nothrow);
}
