#include <heddle/block/staged_box.cuh>
#include <heddle/block/storage.cuh>

#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

/// Block (i, j, k) copies that box from x to y, whose layouts may differ.
template <class T>
__global__ void copy_by_boxes(kernel_view<const T, 3> x, kernel_view<T, 3> y, int3 box, heddle::block::box_plan of_x,
                              heddle::block::box_plan of_y) {
  char* const shared = &heddle::block::dynamic_storage<char>();
  const index_t i = index_t{blockIdx.x} * box.x;
  const index_t j = index_t{blockIdx.y} * box.y;
  const index_t k = index_t{blockIdx.z} * box.z;
  const int3 own{min(box.x, static_cast<int>(x.extent(0) - i)), min(box.y, static_cast<int>(x.extent(1) - j)),
                 min(box.z, static_cast<int>(x.extent(2) - k))};
  const heddle::block::staged_box<const T> from(of_x, shared, &x(i, j, k), {own.x, own.y, own.z});
  const heddle::block::staged_box<T> to(of_y, shared + of_x.bytes(), &y(i, j, k), {own.x, own.y, own.z});
  from.load();
  heddle::thread::wait_for_copies();
  __syncthreads();
  for (int at = static_cast<int>(threadIdx.x); at < own.x * own.y * own.z; at += static_cast<int>(blockDim.x)) {
    to(at / own.z / own.y, at / own.z % own.y, at % own.z) = from(at / own.z / own.y, at / own.z % own.y, at % own.z);
  }
  __syncthreads();
  to.store();
}

template <class T>
void check_staged_boxes(const heddle::gpu& on) {
  for (int repeat = 0; repeat < 120; ++repeat) {
    trial t(on, all_storages[repeat % all_storages.size()]);
    const shape extents{t.integer(1, 6), t.integer(1, 20), t.integer(1, 30)};
    std::array<int, 3> box{};
    dim3 blocks;
    for (const int axis : {0, 1, 2}) {
      box[axis] =
          static_cast<int>(std::min(t.integer(1, 2 * extents[axis]), axis == 1 ? index_t{8} : extents[axis] + 2));
      (&blocks.x)[axis] = static_cast<unsigned>((extents[axis] - 1) / box[axis] + 1);
    }
    CAPTURE(box);
    const auto x = t.input<T, 3>("x", t.integers(extents, -120, 120));
    const auto y = t.output<T, 3>("y", extents);
    const heddle::block::box_plan of_x(x, box);
    const heddle::block::box_plan of_y(y, box);
    copy_by_boxes<T>
        <<<blocks, 32 * (1 + repeat % 3), of_x.bytes() + of_y.bytes()>>>(x, y, {box[0], box[1], box[2]}, of_x, of_y);
    CHECK(t.matches(y, t.given(x), exactly));
  }
}

}  // namespace

HEDDLE_GPU_TEST("block::staged_box moves boxes of any layout and alignment", "[block]") {
  check_staged_boxes<std::int8_t>(on);
  check_staged_boxes<half>(on);
  check_staged_boxes<double>(on);
}

}  // namespace test
