// The first stop of each call. Python's autograd kernels cost a tiny call more than all else, so this spares them.

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/custom_function.h>

#include "glue.cuh"

namespace heddle_torch {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using torch::jit::Stack;

Tensor result_of(const c10::OperatorHandle& op, Stack stack) {
  op.callBoxed(stack);
  return std::move(stack.front()).toTensor();
}

/// Records softmax(x, dim, widen) and log_softmax.
struct softmax_node : torch::autograd::Function<softmax_node> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const c10::OperatorHandle& op, Stack* stack) {
    context->saved_data = {
        {"dim", (*stack)[1]}, {"is_log", op.schema().name() == "heddle::log_softmax"}, {"dtype", x.scalar_type()}};
    Tensor y = result_of(op, std::move(*stack));
    context->save_for_backward({y});
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    static const auto backward = c10::Dispatcher::singleton().findSchemaOrThrow("heddle::softmax_backward", "");
    const Tensor y = context->get_saved_variables()[0];
    auto& saved = context->saved_data;
    return {result_of(backward, {y, grads[0], saved["dim"], saved["is_log"], saved["dtype"]}), {}, {}};
  }
};

/// Records gather(x, index, dim, wrap, fill) and scatter_add(x, index, dim, size, wrap, skip).
struct indexing_node : torch::autograd::Function<indexing_node> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const c10::OperatorHandle& op, Stack* stack) {
    const Stack& given = *stack;
    const bool gathers = op.schema().name() == "heddle::gather";
    context->save_for_backward({given[1].toTensor()});
    context->saved_data = {{"dim", given[2]},
                           {"size", gathers ? c10::IValue(x.size(given[2].toInt())) : c10::IValue()},
                           {"wrap", given[gathers ? 3 : 4]},
                           {"skip", gathers ? !given[4].isNone() : given[5].toBool()}};
    return result_of(op, std::move(*stack));
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    static const auto gather = c10::Dispatcher::singleton().findSchemaOrThrow("heddle::gather", "");
    static const auto scatter_add = c10::Dispatcher::singleton().findSchemaOrThrow("heddle::scatter_add", "");
    const Tensor index = context->get_saved_variables()[0];
    auto& saved = context->saved_data;
    const c10::IValue fill = saved["skip"].toBool() ? c10::IValue(0) : c10::IValue();
    return {saved["size"].isNone()
                ? result_of(gather, {grads[0], index, saved["dim"], saved["wrap"], fill})
                : result_of(scatter_add, {grads[0], index, saved["dim"], saved["size"], saved["wrap"], saved["skip"]}),
            {},
            {}};
  }
};

bool has_tangent(const Tensor& x) { return x._fw_grad(/*level=*/0).defined(); }

bool has_derivative(const Tensor& x) {
  return x.defined() && ((at::GradMode::is_enabled() && x.requires_grad()) || has_tangent(x));
}

bool holds_derivative(const c10::IValue& argument) {
  if (!argument.isTensorList()) return argument.isTensor() && has_derivative(argument.toTensor());
  const auto list = argument.toListRef();
  return std::any_of(list.begin(), list.end(), [](const c10::IValue& each) { return has_derivative(each.toTensor()); });
}

/// Python's kernel is registered under the alias for all autograd keys, which this one overrides for two devices.
/// Node, unless it is void, records the calls that no transform or tracer sees, in plain reverse mode.
template <class Node>
void route(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const std::size_t count = op.schema().arguments().size();
  const auto arguments = torch::jit::last(*stack, count);
  const c10::DispatchKeySet later = keys & c10::after_ADInplaceOrView_keyset;
  if (std::none_of(arguments.begin(), arguments.end(), holds_derivative)) {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(later, stack);
    return;
  }
  if constexpr (!std::is_void_v<Node>) {
    const Tensor x = arguments[0].toTensor();
    if (later.highestFunctionalityKey() == c10::DispatchKey::Dense && x.dim() > 0 && !has_tangent(x)) {
      Stack own = torch::jit::pop(*stack, count);
      stack->emplace_back(Node::apply(x, op, &own));
      return;
    }
  }
  op.callBoxedForDispatchKey(c10::DispatchKey::Autograd, *stack);
}

torch::CppFunction route_for(const std::string& name) {
  using torch::CppFunction;
  if (name == "softmax" || name == "log_softmax") return CppFunction::makeFromBoxedFunction<&route<softmax_node>>();
  if (name == "gather" || name == "scatter_add") return CppFunction::makeFromBoxedFunction<&route<indexing_node>>();
  return CppFunction::makeFromBoxedFunction<&route<void>>();
}

}  // namespace

void bypass_autograd(torch::Library& library, const std::string& name) {
  for (const auto key : {c10::DispatchKey::AutogradCPU, c10::DispatchKey::AutogradCUDA}) {
    library.impl(name.c_str(), torch::dispatch(key, route_for(name)));
  }
}

}  // namespace heddle_torch
