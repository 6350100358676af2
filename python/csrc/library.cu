#include <ATen/Context.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/matmul.h>

#include "glue.cuh"

namespace heddle_torch {
namespace {

bool has_derivative(const Tensor& x) {
  return x.defined() && ((at::GradMode::is_enabled() && x.requires_grad()) || x._fw_grad(/*level=*/0).defined());
}

bool holds_derivative(const c10::IValue& argument) {
  if (!argument.isTensorList()) return argument.isTensor() && has_derivative(argument.toTensor());
  const auto list = argument.toListRef();
  return std::any_of(list.begin(), list.end(), [](const c10::IValue& each) { return has_derivative(each.toTensor()); });
}

/// Python's kernel is registered under the alias for all autograd keys, which this one overrides for two devices.
void route(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  if (std::any_of(arguments.begin(), arguments.end(), holds_derivative)) {
    op.callBoxedForDispatchKey(c10::DispatchKey::Autograd, *stack);
  } else {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
}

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

void bypass_autograd(torch::Library& library, const std::string& name) {
  for (const auto key : {c10::DispatchKey::AutogradCPU, c10::DispatchKey::AutogradCUDA}) {
    library.impl(name.c_str(), torch::dispatch(key, torch::CppFunction::makeFromBoxedFunction<&route>()));
  }
}

TORCH_LIBRARY(heddle, library) {
  library.def("check(Device device) -> ()", check);
  define(library, "exact_matmul(Tensor a, Tensor b) -> Tensor", exact_matmul);
}

}  // namespace heddle_torch
