#include <numeric>

#include "support/large_matrix.cuh"
#include "triangle_update_backward/problem.cuh"

namespace test {

HEDDLE_GPU_TEST("triangle_update_backward reads and writes past 2^31 elements", "[triangle_update_backward][large]") {
  constexpr index_t n = 16;
  constexpr index_t batch = (index_t{1} << 16) + 3;
  constexpr index_t pairs = batch * n * n;
  // Narrow and wide layers have different kernels.
  for (const auto& [channels, hidden] : {std::pair<index_t, index_t>{128, 128}, {136, 16}}) {
    require_device_memory(10 * pairs * channels * sizeof(bfloat16));
    const large_matrix<bfloat16> z(pairs, channels);
    const large_matrix<bfloat16> dy(pairs, channels);
    const large_matrix<bfloat16> dz(pairs, channels);
    z.randomize();
    dy.randomize();
    // Only the last map has a gradient, so that the reference can give the sums too.
    cuda_check(cudaMemset(dy.data(), 0, (pairs - n * n) * channels * sizeof(bfloat16)));
    const auto maps = [&, width = channels](const auto& all) { return heddle::view(all.data(), batch, n, n, width); };
    const auto last_map = [&, width = channels](const auto& all) {
      shape rows(n * n);
      std::iota(rows.begin(), rows.end(), pairs - n * n);
      return tensor({n, n, width}, all.rows(rows).values);
    };

    trial t(on);
    const triangle_backward_problem<bfloat16> p(t, {1, 1, channels, hidden});
    heddle::triangle_update_backward(on, heddle::outgoing, maps(z), p.weights.argument(), maps(dy), maps(dz),
                                     p.gradients());
    const auto right = reference::triangle_update_backward(last_map(z), p.weights.given(t), {true, false, {}},
                                                           last_map(dy), reference::arithmetic_of<bfloat16>);
    CHECK(compare(last_map(dz), right.z, rounding_of(element_of<bfloat16>())));
    p.norm_in.check(t, right.weights.norm_in.gamma, right.weights.norm_in.beta);
    p.b.check(t, right.weights.b.w, right.weights.b.b);
    p.out.check(t, right.weights.out.w, right.weights.out.b);
    on.release_scratch();
  }
}

}  // namespace test
