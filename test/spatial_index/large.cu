#include "radius_neighbors/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("build_index reads points past 2^31 elements", "[spatial_index][large]") {
  // Points from number 1024 on lie past 2^31 elements. Between the points is NaN.
  constexpr index_t count = 1100;
  constexpr index_t stride = index_t{1} << 21;
  constexpr std::size_t point_bytes = 3 * sizeof(float);
  const large_matrix<float> spaced(count, stride);
  trial t(on);
  const tensor points = on_grid(t, {count, 3}, 0, 8);
  cuda_check(cudaMemcpy2D(spaced.data(), stride * sizeof(float), t.input<float, 2>("points", points).data_handle(),
                          point_bytes, point_bytes, count, cudaMemcpyDeviceToDevice));
  const buffer room(memory::device, heddle::spatial_index<float>::bytes(count));
  const heddle::spatial_index<float> index(room.data(), room.size(), count);
  heddle::build_index(on, heddle::strided_view(spaced.data(), {count, 3}, {stride, 1}), index);

  const edge_list expected = reference::edges_within(one_set(points, points, 1.5));
  const edge_arrays<float> out(t, count, static_cast<index_t>(expected.size()), 3);
  out.with_geometry(
      [&](auto... geometry) { heddle::radius_neighbors(on, index, index, 1.5, out.pattern(), geometry...); });
  out.check(expected, /*has_geometry=*/true);
}

}  // namespace test
