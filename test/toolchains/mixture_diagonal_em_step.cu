#include <heddle/gaussian_mixture.cuh>

#include "arrays.cuh"

heddle::status call_mixture_diagonal_em_step(arrays a) {
  const heddle::gaussian_mixture mixture{a.of<real, 1>(), a.of<real, 2>(), a.of<real, 2>()};
  return heddle::mixture_em_step(heddle::gpu{}, a.of<real, 2>(), mixture, heddle::view(static_cast<double*>(a.memory)),
                                 std::nothrow);
}
