#include <heddle/gaussian_mixture.cuh>

#include "arrays.cuh"

heddle::status call_mixture_backward(arrays a) {
  const heddle::gaussian_mixture mixture{a.of<real, 1>(), a.of<real, 2>(), a.of<real, 3>()};
  return heddle::mixture_log_likelihood_backward(heddle::gpu{}, a.of<real, 2>(), mixture, a.of<real, 1>(),
                                                 a.of<real, 2>(), mixture, std::nothrow);
}
