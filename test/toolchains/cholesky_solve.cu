#include <heddle/cholesky_solve.cuh>

#include "arrays.cuh"

heddle::status call_cholesky_solve(arrays a) {
  return heddle::cholesky_solve(heddle::gpu{}, a.of<real, 3>(), a.of<real, 3>(), a.of<real, 3>(), std::nothrow);
}
