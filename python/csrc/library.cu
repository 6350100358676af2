#include <ATen/Context.h>
#include <ATen/ops/matmul.h>

#include "glue.cuh"

namespace heddle_torch {
namespace {

void check(at::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  heddle::pytorch::executor().check();
}

/// A product at the operands' full precision, whatever torch.set_float32_matmul_precision allows.
Tensor exact_matmul(const Tensor& a, const Tensor& b) {
  if (a.is_cpu()) return at::matmul(a.to(at::kDouble), b.to(at::kDouble)).to(a.scalar_type()).contiguous();
  const at::NoTF32Guard guard;
  return at::matmul(a, b).contiguous();
}

}  // namespace

TORCH_LIBRARY(heddle, library) {
  library.def("check(Device device) -> ()", check);
  define(library, "exact_matmul(Tensor a, Tensor b) -> Tensor", exact_matmul);
}

}  // namespace heddle_torch
