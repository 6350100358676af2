#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/boxes.cuh>
#include <heddle/detail/gather/elements.cuh>

// Gathers in which few adjacent outputs share an index. A block takes a box of y, and L1 serves what it reads twice.

namespace heddle::detail {

inline constexpr int element_gather_threads = 128;
inline constexpr int element_gather_items = 8;

template <class Problem, class Index>
struct element_gather {
  Problem problem;
  box_view<const typename Problem::input> x;
  box_view<const Index> indices;
  box_view<typename Problem::output> y;
  int outer_in_box;
  box_shape box;
  divisor by_inner_boxes, by_middle_boxes;
};

template <class Problem, class Index>
static __global__ void __launch_bounds__(element_gather_threads, min_blocks_per_sm(8))
    element_gather_kernel(index_t first_job, const __grid_constant__ element_gather<Problem, Index> gather) {
  constexpr int items = element_gather_items;
  const Problem& problem = gather.problem;
  const auto [line_box, inner_box] = gather.by_inner_boxes.divide(first_job + blockIdx.x);
  const auto [outer_box, middle_box] = gather.by_middle_boxes.divide(line_box);
  const index_t o = outer_box * gather.outer_in_box;
  const index_t j = middle_box * gather.box.middle;
  const index_t i = inner_box * gather.box.width;
  const box_place last{count_before(problem.y.outer.size, o, gather.outer_in_box) - 1,
                       count_before(problem.y.length, j, gather.box.middle) - 1,
                       count_before(problem.y.inner.size, i, gather.box.width) - 1};

  // Left to see through the corners, the compiler would work them out again for each element.
  const auto corner = [](auto* pointer) {
    return from_global_address<std::remove_pointer_t<decltype(pointer)>>(opaque(global_address(pointer)));
  };
  const Index* const indices = corner(gather.indices.at(o, j, i));
  const auto* const x = corner(gather.x.at(o, 0, i));
  auto* const y = corner(gather.y.at(o, j, i));

  // A place past the edge reads what the last one does.
  box_place places[items];
  bool exists[items];
  index_t sources[items];
  bool are_plain = true;
#pragma unroll
  for (int k = 0; k < items; ++k) {
    const box_place at = gather.box.place(k * element_gather_threads + thread_id());
    exists[k] = at.o <= last.o && at.j <= last.j && at.i <= last.i;
    places[k] = exists[k] ? at : last;
    sources[k] = indices[gather.indices.offset(places[k])];
    are_plain &= static_cast<std::uint64_t>(sources[k]) < static_cast<std::uint64_t>(problem.x.length);
  }
  const auto move = [&](auto plain) {
    constexpr bool is_plain = decltype(plain)::value;
    typename Problem::input values[items] = {};
#pragma unroll
    for (int k = 0; k < items; ++k) {
      const box_place at = places[k];
      if (!is_plain) sources[k] = resolve_index(problem, sources[k], o + at.o, j + at.j, i + at.i);
      if (is_plain || sources[k] >= 0) values[k] = x[sources[k] * gather.x.stride + gather.x.offset({at.o, 0, at.i})];
    }
#pragma unroll
    for (int k = 0; k < items; ++k) {
      if (exists[k]) y[gather.y.offset(places[k])] = output_for(problem, is_plain ? 0 : sources[k], values[k]);
    }
  };
  are_plain ? move(std::true_type{}) : move(std::false_type{});
}

/// Returns false, having done nothing, unless the indices are stored and the axes on each side are evenly spaced.
template <class Problem>
static bool try_element_gather([[maybe_unused]] gpu_context& call, [[maybe_unused]] const Problem& problem) {
  if constexpr (is_computed<typename Problem::indices_type>) {
    return false;
  } else {
    constexpr index_t size = index_t{element_gather_threads} * element_gather_items;
    const auto even_part = [](index_t whole, index_t most) { return ceil_div(whole, ceil_div(whole, most)); };
    const auto x = as_box(problem.x);
    const auto indices = as_box(problem.indices);
    const auto y = as_box(problem.y);
    const index_t width = even_part(problem.y.inner.size, size);
    const index_t middle = even_part(problem.y.length, size / width);
    const index_t outer = even_part(problem.y.outer.size, size / (width * middle));
    const box_shape box(outer, middle, width);
    if (!x || !indices || !y || !x->reaches(outer, {outer, 1, width}) || !indices->reaches(outer, box) ||
        !y->reaches(outer, box)) {
      return false;
    }
    const index_t inner_boxes = ceil_div(problem.y.inner.size, width);
    const index_t middle_boxes = ceil_div(problem.y.length, middle);
    using Index = std::decay_t<decltype(*indices->data)>;
    call.launch_jobs(element_gather_kernel<Problem, Index>,
                     {ceil_div(problem.y.outer.size, outer) * middle_boxes * inner_boxes, element_gather_threads},
                     element_gather<Problem, Index>{problem, *x, *indices, *y, static_cast<int>(outer), box,
                                                    divisor(inner_boxes), divisor(middle_boxes)});
    return true;
  }
}

}  // namespace heddle::detail
