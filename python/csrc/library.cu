#include "glue.cuh"

namespace heddle_torch {
namespace {

void check(at::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  heddle::pytorch::executor().check();
}

}  // namespace

TORCH_LIBRARY(heddle, library) { library.def("check(Device device) -> ()", check); }

}  // namespace heddle_torch
