#include <heddle/thread/distance.cuh>

#include "thread/for_each.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

struct measure_from_origin {
  __host__ __device__ void operator()(index_t i, kernel_view<const float, 2> x, kernel_view<float, 2> y) const {
    const double origin[2] = {};
    y(i, 0) = heddle::thread::distance<float>(heddle::euclidean{}, &x(i, 0), origin, 2);
    y(i, 1) = heddle::thread::distance<float>(heddle::manhattan{}, &x(i, 0), origin, 2);
    y(i, 2) = heddle::thread::distance<float>(heddle::minkowski{2}, &x(i, 0), origin, 2);
  }
};

}  // namespace

HEDDLE_TEST("thread::distance leaves the range only where the distance does", "[thread]") {
  const tensor sizes = list({0, 1e-37, 1e-22, 1, 1e20, 1e37, infinity, not_a_number});
  trial t(on);
  const auto x =
      t.input<float, 2>("x", tabulate({8, 2}, [&](index_t at) { return sizes[at / 2] * (at % 2 == 0 ? 3 : -4); }));
  const auto y = t.output<float, 2>("y", {8, 3});
  for_each(on, 8, measure_from_origin{}, x, y);
  CHECK(t.matches(y, tabulate({8, 3}, [&](index_t at) { return sizes[at / 3] * (at % 3 == 1 ? 7 : 5); }), {0, 1e-6}));
}

}  // namespace test
