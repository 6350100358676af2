#include <heddle/cholesky_backward.cuh>

#include "arrays.cuh"

heddle::status call_cholesky_backward(arrays a) {
  return heddle::cholesky_backward(heddle::gpu{}, a.of<real, 3>(), a.of<real, 3>(), a.of<real, 3>(), std::nothrow);
}
