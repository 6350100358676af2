#include <heddle/thread/softmax.cuh>

#include "thread/for_each.cuh"
#include "thread/inputs.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

/// Takes the front of a row three scores at a time and its back one at a time, then merges the two in either order.
/// The cut moves from row to row, so that either part may be empty.
template <class Real>
struct softmax_in_two_parts {
  using state = heddle::thread::softmax_state<Real>;

  static __host__ __device__ state of_row(index_t row, kernel_view<const Real, 2> x, bool front_first) {
    const index_t cut = row / 10 % (x.extent(1) / 3 + 1) * 3;
    state front;
    state back;
    for (index_t k = 0; k < cut; k += 3) {
      const Real scores[] = {x(row, k), x(row, k + 1), x(row, k + 2)};
      if (k == 0 && row / 10 % 2 == 0) {
        front = state::of(scores);
      } else {
        front.push(scores);
      }
    }
    for (index_t k = cut; k < x.extent(1); ++k) back.push(x(row, k));
    (front_first ? front : back).merge(front_first ? back : front);
    return front_first ? front : back;
  }

  __host__ __device__ void operator()(index_t row, kernel_view<const Real, 2> x, kernel_view<Real, 2> y) const {
    for (int i = 0; i < 2; ++i) y(row, i) = of_row(row, x, i == 0).logsumexp();
  }

  __host__ __device__ void operator()(index_t row, kernel_view<const Real, 2> x, kernel_view<Real, 2> plain,
                                      kernel_view<Real, 2> logs) const {
    const state all = of_row(row, x, true);
    for (index_t k = 0; k < x.extent(1); ++k) {
      plain(row, k) = all.softmax(x(row, k));
      logs(row, k) = all.template normalizer<true>()(x(row, k));
    }
  }
};

constexpr int carried = 3;

/// The even and the odd scores of a row get a state each.
template <class Real>
struct attend_in_two_parts {
  __host__ __device__ void operator()(index_t row, kernel_view<const Real, 2> x, kernel_view<const half, 3> values,
                                      kernel_view<Real, 2> y) const {
    heddle::thread::softmax_state<Real, carried> parts[2];
    for (index_t k = 0; k < x.extent(1); ++k) parts[k % 2].push(x(row, k), &values(row, k, 0));
    parts[0].merge(parts[1]);
    for (int i = 0; i < carried; ++i) y(row, i) = parts[0].mean(i);
  }
};

}  // namespace

HEDDLE_TYPED_TEST("thread::softmax_state pushes and merges awkward scores in any order", "[thread]", float, double) {
  constexpr int rows = 200;
  for (const index_t width : {0, 1, 2, 3, 8, 67}) {
    trial t(on);
    check_logsumexps<T>(t, rows, width, 2,
                        [&](auto x, auto y) { for_each(on, rows, softmax_in_two_parts<T>{}, x, y); });
    const auto x = t.input<T, 2>("scores", awkward_rows(t, rows, width));
    const auto plain = t.output<T, 2>("softmax", {rows, width});
    const auto logs = t.output<T, 2>("log_softmax", {rows, width});
    for_each(on, rows, softmax_in_two_parts<T>{}, x, plain, logs);
    CHECK(t.matches(plain, reference::softmax(t.given(x), 1, roundoff<T>)));
    CHECK(t.matches(logs, reference::log_softmax(t.given(x), 1, roundoff<T>)));
  }
}

HEDDLE_TYPED_TEST("thread::softmax_state keeps terms that are lost beside 1", "[thread]", float, double) {
  constexpr int rows = 40;
  trial t(on);
  const auto x = t.input<T, 2>("x", tabulate({rows, 7}, [](index_t at) { return at % 7 == at / 7 % 7 ? 0 : -40; }));
  const auto y = t.output<T, 2>("y", {rows, 2});
  for_each(on, rows, softmax_in_two_parts<T>{}, x, y);
  CHECK(t.matches(y, tensor({rows, 2}, 6 * std::exp(-40.0)), {0, 100 * roundoff<T>}));
}

HEDDLE_TYPED_TEST("thread::softmax_state gives the weighted mean of its values", "[thread]", float, double) {
  constexpr int rows = 100;
  for (const index_t width : {0, 1, 2, 33}) {
    trial t(on);
    const auto x = t.input<T, 2>("x", awkward_rows(t, rows, width));
    const tensor scores = t.given(x);
    const auto values = t.input<half, 3>("values", tabulate({rows, width, carried}, [&](index_t at) {
                                           return scores[at / carried] == -infinity ? not_a_number : t.real(-1, 1);
                                         }));
    const auto y = t.output<T, 2>("y", {rows, carried});
    for_each(on, rows, attend_in_two_parts<T>{}, x, values, y);

    const tensor weights = reference::softmax(scores, 1, roundoff<T>);
    const tensor given = t.given(values);
    tensor expected({rows, carried});
    for (index_t at = 0; at < expected.size(); ++at) {
      reference::running_sum sum;
      for (index_t k = at / carried * width; k < (at / carried + 1) * width; ++k) {
        if (scores[k] != -infinity) sum.add(weights[k] * given[k * carried + at % carried], weights.errors[k]);
      }
      sum.store(expected, at, roundoff<T>);
    }
    CHECK(t.matches(y, expected));
  }
}

}  // namespace test
