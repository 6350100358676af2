#include "gaussian_mixture/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("the mixture scores and sums points past 2^31 elements", "[gaussian_mixture][large]") {
  for (const index_t dimensions : {16, 32}) {
    const index_t count = (index_t{1} << 31) / dimensions + 3;
    const large_matrix<float> points(count, dimensions);
    const large_matrix<float> y(count, 1);
    points.randomize();
    trial t(on);
    const auto mixture = read_only<float>(t, random_mixture(t, 2, dimensions));
    heddle::mixture_log_likelihood(on, points.view(), mixture, heddle::view(y.data(), count));
    const shape rows = points.telling_rows();
    CHECK(compare(list(y.rows(rows).values), reference::score(points.rows(rows), given(t, mixture)).log_likelihoods,
                  kernel_bench));

    // Only the last point has any weight.
    const float one = 1;
    cuda_check(cudaMemset(y.data(), 0, count * sizeof(float)));
    cuda_check(cudaMemcpy(y.data() + count - 1, &one, sizeof one, cudaMemcpyDefault));
    const auto sums = t.output<double, 1>("statistics", {heddle::mixture_layout{2, dimensions}.size()});
    heddle::mixture_statistics(on, points.view(), mixture, sums, heddle::sample_weights{heddle::view(y.data(), count)});
    CHECK(t.matches(sums, reference::mixture_statistics(points.rows({count - 1}), list({1}), given(t, mixture)),
                    kernel_bench));

    const large_matrix<float> dpoints(count, dimensions);
    heddle::mixture_log_likelihood_backward(on, points.view(), mixture, heddle::view(y.data(), count), dpoints.view(),
                                            heddle::not_wanted);
    CHECK(compare(
        dpoints.rows({count - 1}),
        reference::score_gradients(points.rows({count - 1}), given(t, mixture), list({1}), tensor({1, 2})).points,
        kernel_bench));
  }
}

}  // namespace test
