#include "gaussian_mixture/problem.cuh"

namespace test {
namespace {

template <class T, class Executor>
void check_statistics(const Executor& on, trial& t, index_t n, index_t components, index_t dimensions) {
  const auto points = t.input<T, 2>("points", t.uniform({n, dimensions}, -2, 2));
  const auto counts = t.input<T, 1>("sample_weights", t.integers({n}, 0, 3));
  const auto mixture = read_only<T>(t, random_mixture(t, components, dimensions));
  const auto sums = t.output<double, 1>("statistics", {heddle::mixture_layout{components, dimensions}.size()});
  heddle::mixture_statistics(on, points, mixture, sums, heddle::sample_weights{counts});
  CHECK(t.matches(sums, reference::mixture_statistics(t.given(points), t.given(counts), given(t, mixture)),
                  tolerance_of_sums<T>(n)));
}

}  // namespace

TEST_CASE("mixture_layout numbers the sums in order", "[gaussian_mixture][cpu]") {
  const heddle::mixture_layout layout{2, 3};
  index_t next = 2;
  for (index_t k = 0; k < 2; ++k) {
    CHECK(layout.mass(k) == next++);
    for (index_t i = 0; i < 3; ++i) CHECK(layout.first_moment(k, i) == next++);
    for (index_t i = 0; i < 3; ++i) {
      for (index_t j = 0; j <= i; ++j) {
        CHECK(layout.second_moment(k, j, i) == next);
        CHECK(layout.second_moment(k, i, j) == next++);
      }
    }
  }
  CHECK(layout.size() == next);
}

HEDDLE_TYPED_TEST("mixture_statistics matches the reference", "[gaussian_mixture]", float, double) {
  for (const index_t dimensions : {0, 1, 2, 3, 4, 7, 16, 21, 40, 55}) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      check_statistics<T>(on, t, t.extent(1500), t.extent(11), dimensions);
    }
  }
}

HEDDLE_TEST("mixture_statistics takes no points, and many runs of them", "[gaussian_mixture]") {
  for (const index_t n : {0, 1024, 1025, 40001}) {
    trial t(on);
    check_statistics<float>(on, t, n, 3, 2);
    check_statistics<float>(on, t, n, 2, 9);
  }
}

HEDDLE_TEST("the statistics of two batches add up to a step on both", "[gaussian_mixture]") {
  trial t(on);
  const auto points = t.input<double, 2>("points", t.uniform({500, 4}, -2, 2));
  const auto mixture = writable<double>(t, random_mixture(t, 3, 4));
  const index_t size = heddle::mixture_layout{3, 4}.size();
  const auto first = t.output<double, 1>("first", {size});
  const auto second = t.output<double, 1>("second", {size});
  heddle::mixture_statistics(on, heddle::view(points.data_handle(), 123, 4), mixture, first);
  heddle::mixture_statistics(on, heddle::view(points.data_handle() + 123 * 4, 377, 4), mixture, second);

  tensor sums = t.result(first);
  const tensor more = t.result(second);
  for (index_t i = 0; i < size; ++i) sums[i] += more[i];
  heddle::mixture_update(on, t.input<double, 1>("statistics", sums), mixture, heddle::regularization{0.25});
  check_mixture(t, mixture, reference::em_step(t.given(points), tensor({500}, 1), given(t, mixture), 0.25),
                mixture_tolerance<double>);
}

HEDDLE_TEST("mixture_statistics leaves out a broken point", "[gaussian_mixture][errors]") {
  const std::pair<double, double> cases[] = {{not_a_number, 0}, {not_a_number, 1}, {infinity, 1},    {1e30, 1},
                                             {0, -1},           {0, infinity},     {0, not_a_number}};
  for (const auto& [coordinate, weight] : cases) {
    trial t(on);
    const index_t dimensions = t.one_in(2) ? 2 : 10;
    tensor values = t.uniform({1200, dimensions});
    tensor weights({1200}, 1);
    values[1100 * dimensions] = coordinate;
    weights[1100] = weight;
    const auto points = t.input<float, 2>("points", values);
    const auto counts = t.input<float, 1>("sample_weights", weights);
    const auto mixture = read_only<float>(t, random_mixture(t, 2, dimensions));
    const auto sums = t.output<double, 1>("statistics", {heddle::mixture_layout{2, dimensions}.size()});
    const auto call = [&] { heddle::mixture_statistics(on, points, mixture, sums, heddle::sample_weights{counts}); };
    if (weight == 0) {
      call();
    } else {
      CHECK(reports_bad_data(on, call, {"point 1100"}));
    }
    weights[1100] = 0;
    CHECK(t.matches(sums, reference::mixture_statistics(t.given(points), weights, given(t, mixture)),
                    tolerance_of_sums<float>(1200)));
  }
}

}  // namespace test
