#pragma once

#include <heddle/gated_linear.cuh>

#include "glue.cuh"

namespace heddle_torch {

/// Makes a call's layers from tensors, and keeps alive what it has to convert. Weights are T, and the other parameters
/// are Parameter.
template <class T, class Parameter>
class layers {
 public:
  auto norm(const Tensor& gamma, const Tensor& beta, double eps) {
    return heddle::layer_norm{parameters<1>(gamma, "gamma"), parameters<1>(beta, "beta"), eps};
  }

  auto linear(const Tensor& weight, const optional_tensor& bias) {
    const auto matrix = view<const T, 2>(weight, "a weight");
    if (!bias && !zero_.defined()) zero_ = weight.new_zeros({}, dtype<Parameter>);
    return heddle::linear{matrix, parameters<1>(bias ? *bias : zero_.expand({weight.size(0)}), "a bias")};
  }

  auto gate(const Tensor& weight, const optional_tensor& bias) {
    const auto layer = linear(weight, bias);
    return heddle::gate{layer.weight, layer.bias};
  }

  /// Calls run(mask), or run() if there is none.
  template <int Rank, class Run>
  void with_mask(const optional_tensor& mask, Run run) {
    if (!mask) {
      run();
    } else if (mask->scalar_type() == at::kBool) {
      run(heddle::mask{view<const bool, Rank>(*mask, "mask")});
    } else {
      run(heddle::mask{parameters<Rank>(*mask, "mask")});
    }
  }

 private:
  template <int Rank>
  auto parameters(const Tensor& tensor, const char* name) {
    return view<const Parameter, Rank>(kept_.emplace_back(tensor.to(dtype<Parameter>)), name);
  }

  std::vector<Tensor> kept_;
  Tensor zero_;
};

/// Calls visit(layers). With 16-bit data, the parameters are float unless `gamma` has the data's type.
template <class T, class Visit>
void with_layers(const Tensor& gamma, Visit visit) {
  if (gamma.scalar_type() == dtype<T>) {
    visit(layers<T, T>{});
  } else {
    visit(layers<T, heddle::accumulator_t<T>>{});
  }
}

}  // namespace heddle_torch
