#include <heddle/warp/logsumexp.cuh>

#include "thread/inputs.cuh"
#include "thread/kernel_view.cuh"
#include "warp/groups.cuh"

namespace test {
namespace {

template <class Real, int Lanes>
__global__ void reduce_rows(kernel_view<const Real, 2> x, kernel_view<Real, 2> y) {
  const auto [row, lane] = place<Lanes>();
  heddle::thread::logsumexp_state<Real> own;
  heddle::thread::softmax_state<Real> scores;
  for (index_t k = lane; k < x.extent(1); k += Lanes) {
    own.push(x(row, k));
    scores.push(x(row, k));
  }
  const Real merged = heddle::warp::logsumexp<Lanes>(own).value();
  const Real merged_scores = heddle::warp::all_merge<Lanes>(scores).logsumexp();
  y(row, lane) = row / 10 % 2 == 0 ? merged : merged_scores;
}

template <class Real, int Lanes>
void check_group_logsumexp(const heddle::gpu& on) {
  for (const index_t width : {0, 1, Lanes + 1, 150}) {
    trial t(on);
    check_logsumexps<Real>(t, group_count, width, Lanes,
                           [](auto x, auto y) { launch_groups<Lanes>(reduce_rows<Real, Lanes>, x, y); });
  }
}

}  // namespace

HEDDLE_GPU_TEST("warp::logsumexp gives every lane its own group's result", "[warp]") {
  check_group_logsumexp<float, 1>(on);
  check_group_logsumexp<float, 2>(on);
  check_group_logsumexp<float, 32>(on);
  check_group_logsumexp<double, 8>(on);
}

}  // namespace test
