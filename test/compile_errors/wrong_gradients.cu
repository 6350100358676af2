// Fails with: an activation needs a member derivative
// Fails with: a layer's gradients must come in that layer's type
// Fails with: the metric must be a built-in one, and not hamming
// Nothing else fails.
#include <heddle/gated_linear.cuh>
#include <heddle/pairwise_distance.cuh>

struct relu {
  __host__ __device__ float operator()(float x) const { return x > 0 ? x : 0; }
};

void wrong_gradients(float* data) {
  using heddle::not_wanted;
  const auto m = heddle::view(data, 4, 4);
  const auto v = heddle::view(data, 4);
  const heddle::linear value{m};
  const heddle::gate gating{m};
  heddle::gated_linear_backward(heddle::cpu{}, m, heddle::no_norm, value, gating, m, m, not_wanted, value, gating,
                                heddle::activation{relu{}});
  heddle::gated_linear_backward(heddle::cpu{}, m, heddle::rms_norm{v}, value, gating, m, m, heddle::layer_norm{v, v},
                                value, gating);
  heddle::pairwise_distance_backward(heddle::cpu{}, m, m, m, m, m, not_wanted, heddle::hamming{});
}
