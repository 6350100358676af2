#include "points.cuh"

namespace heddle_torch {
namespace {

Tensor pairwise_distance(const Tensor& p, const Tensor& q, std::string_view name, double eps, double power,
                         at::ArrayRef<double> box) {
  check_points(p, q);
  const named_metric metric{name, eps, power, box};
  const Tensor these = exactly(max_rank, metric.converted(p));
  const Tensor those = exactly(max_rank, metric.converted(q));
  const Tensor d = these.new_empty(shape_with(p, -1, q.size(-2)));
  dispatch({these, those}, [&](auto on, auto element) {
    using T = decltype(element);
    metric.as_options<T>([&](const auto&... options) {
      heddle::pairwise_distance(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"),
                                view<T, max_rank>(exactly(max_rank, d)), options...);
    });
  });
  return d.to(p.scalar_type());
}

template <class Real, class Box>
struct wrap_step {
  Box box;
  Real (*differences)[3];

  __host__ __device__ void operator()(index_t at) const { box.wrap(differences[at]); }
};

/// The shortest images of differences of [..., 3] in a periodic box.
Tensor shortest_images(const Tensor& differences, at::ArrayRef<double> box) {
  TORCH_CHECK(differences.dim() >= 1 && differences.size(-1) == 3, "heddle: differences must be [..., 3]");
  Tensor images = differences.clone(at::MemoryFormat::Contiguous);
  dispatch<float, double>({images}, [&](auto on, auto element) {
    using T = decltype(element);
    with_box(box, [&](auto chosen) {
      heddle::detail::context_t<decltype(on)> call(on, "shortest_images");
      call.require(chosen.is_valid(), "the box must have a positive volume");
      if (call.admit({}, {})) {
        const wrap_step<T, decltype(chosen)> step{chosen, static_cast<T(*)[3]>(images.mutable_data_ptr())};
        heddle::detail::for_each_index(call, images.numel() / 3, step);
      }
      heddle::detail::conclude<>(call.outcome());
    });
  });
  return images;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "pairwise_distance(Tensor p, Tensor q, " HEDDLE_METRIC ") -> Tensor", pairwise_distance);
  define(library, "shortest_images(Tensor differences, float[] box) -> Tensor", shortest_images);
}

}  // namespace heddle_torch
