#include "gaussian_mixture/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {
namespace {

/// Checks the log-likelihoods and every gradient.
template <class Mixture>
void check_large_mixture(const heddle::gpu& on, trial& t, const Mixture& mixture) {
  const reference::mixture model = given(t, mixture);
  const index_t components = model.weights.size();
  const index_t dimensions = model.means.extents[1];
  const index_t count = (index_t{1} << 31) / dimensions + 3;
  const large_matrix<float> points(count, dimensions);
  const large_matrix<float> y(count, 1);
  const auto column = heddle::view(y.data(), count);
  points.randomize();
  const shape rows = points.telling_rows();
  const tensor sample = points.rows(rows);
  heddle::mixture_log_likelihood(on, points.view(), mixture, column);
  CHECK(compare(list(y.rows(rows).values), reference::score(sample, model).log_likelihoods, kernel_bench));

  // y becomes dy. Only the sampled points have a gradient, so that the reference can give the sums too.
  cuda_check(cudaMemset(y.data(), 0, count * sizeof(float)));
  for (const index_t row : rows) {
    const auto slope = static_cast<float>(t.real(0.5, 1));
    cuda_check(cudaMemcpy(y.data() + row, &slope, sizeof slope, cudaMemcpyDefault));
  }
  const large_matrix<float> dpoints(count, dimensions);
  const heddle::gaussian_mixture dmixture{
      t.output<float, 1>("dweights", {components}), t.output<float, 2>("dmeans", model.means.extents),
      t.output<float, decltype(mixture.factors)::rank()>("dfactors", t.given(mixture.factors).extents)};
  heddle::mixture_log_likelihood_backward(on, points.view(), mixture, column, dpoints.view(), dmixture);
  const index_t sampled = sample.extents[0];
  const auto expected =
      reference::score_gradients(sample, model, list(y.rows(rows).values), tensor({sampled, components}));
  CHECK(compare(dpoints.rows(rows), expected.points, kernel_bench));
  check_mixture(t, dmixture, expected.parameters, tolerance_of_sums<float>(sampled));
}

}  // namespace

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

HEDDLE_GPU_TEST("a diagonal mixture's scores and gradients pass 2^31 elements", "[gaussian_mixture][large]") {
  trial t(on);
  check_large_mixture(on, t, diagonal<float>(t, random_mixture(t, 2, 32)));
}

HEDDLE_GPU_TEST("a full mixture's gradients sum points past 2^31 elements", "[gaussian_mixture][large]") {
  trial t(on);
  check_large_mixture(on, t, read_only<float>(t, random_mixture(t, 2, 32)));
}

}  // namespace test
