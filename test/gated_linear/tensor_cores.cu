#include "gated_linear/problem.cuh"

namespace test {
namespace {

/// Each shape is {rows, inputs, outputs}.
template <class T, class Executor>
void check_16_bit_shapes(const Executor& on, storage kind, const std::vector<shape>& shapes) {
  on_both_16_bit_kernels<T>([&](auto... options) {
    for (const shape& sizes : shapes) {
      trial t(on, kind);
      CHECK(gated_problem<T>(t, t.uniform({sizes[0], sizes[1]}), sizes[2]).run(on, options...));
    }
  });
}

/// The rows repeat, with a period that no tile has, so that the reference is quick.
template <class T, class Executor, class... Options>
void check_many_rows(const Executor& on, storage kind, const shape& sizes, Options... options) {
  trial t(on, kind);
  const auto distinct = t.input<T, 2>("distinct rows", t.uniform({std::min<index_t>(sizes[0], 67), sizes[1]}));
  const auto repeated = [&](const tensor& rows) {
    tensor all = tabulate({sizes[0], rows.extents[1]}, [&](index_t at) { return rows[at % rows.size()]; });
    for (index_t at = 0; at < all.size(); ++at) all.errors[at] = rows.errors[at % rows.size()];
    return all;
  };
  const gated_problem<T> p(t, repeated(t.given(distinct)), sizes[2]);
  p.apply(on, p.x, p.y, options...);
  CHECK(t.matches(p.y, repeated(p.template expected<Options...>(t.given(distinct)))));
}

/// Where the two weight matrices lie in one array.
struct weight_packing {
  index_t output_stride, input_stride, gate_offset;
};

template <class T, class Executor, class... Options>
void check_packed_weights(const Executor& on, index_t inputs, index_t outputs, const weight_packing& packing,
                          Options... options) {
  trial t(on);
  const gated_problem<T> p(t, t.uniform({70, inputs}), outputs);
  const auto both = t.input<T, 1>("both weights", t.uniform({2 * outputs * inputs}, -0.2, 0.2));
  const auto view_at = [&](index_t offset) {
    return heddle::strided_view(both.data_handle() + offset, {outputs, inputs},
                                {packing.output_stride, packing.input_stride});
  };
  heddle::gated_linear(on, p.x, p.norm.argument(), heddle::linear{view_at(0)},
                       heddle::gate{view_at(packing.gate_offset)}, p.y, options...);

  const tensor values = t.given(both);
  const auto given_at = [&](index_t offset) {
    const auto weight = [&](index_t i) {
      return values[offset + i / inputs * packing.output_stride + i % inputs * packing.input_stride];
    };
    return reference::linear_weights{tabulate({outputs, inputs}, weight), {}};
  };
  CHECK(
      t.matches(p.y, reference::gated_linear(t.given(p.x), p.norm.given(t), given_at(0), given_at(packing.gate_offset),
                                             {}, allowed_arithmetic<T, Options...>())));
}

}  // namespace

HEDDLE_TYPED_TEST("gated_linear in 16 bits takes full and partial depths", "[gated_linear]", HEDDLE_16_BIT_PATHS) {
  for (const index_t inputs : {8, 72, 128, 136, 256, 264, 384}) {
    check_16_bit_shapes<T>(on, storage::packed, {{1, inputs, 8}, {64, inputs, 64}, {131, inputs, 72}});
  }
}

HEDDLE_TYPED_TEST("gated_linear in 16 bits splits its weights across blocks", "[gated_linear]", HEDDLE_16_BIT_PATHS) {
  // The last has enough rows that its blocks keep as many outputs as fit.
  check_16_bit_shapes<T>(on, storage::packed, {{67, 128, 1024}, {5, 256, 520}, {9, 384, 1024}, {2900, 8, 1024}});
}

HEDDLE_TYPED_TEST("gated_linear in 16 bits loops over tiles of rows", "[gated_linear]", HEDDLE_16_BIT_PATHS) {
  check_16_bit_shapes<T>(on, storage::packed, {{70001, 8, 16}, {17101, 136, 8}, {17101, 264, 8}});
}

HEDDLE_TYPED_TEST("gated_linear in 16 bits takes strided rows", "[gated_linear]", HEDDLE_16_BIT_PATHS) {
  for (const storage kind : {storage::padded, storage::sliced, storage::broadcast}) {
    check_16_bit_shapes<T>(on, kind, {{131, 72, 136}, {65, 384, 24}});
  }
}

HEDDLE_TYPED_TEST("gated_linear in 16 bits takes interleaved and transposed weights", "[gated_linear]",
                  HEDDLE_16_BIT_PATHS) {
  constexpr index_t inputs = 136;
  constexpr index_t outputs = 72;
  for (const weight_packing& packing :
       {weight_packing{2 * inputs, 1, inputs}, {1, 2 * outputs, outputs}, {2, 2 * outputs, 1}}) {
    CAPTURE(packing.output_stride, packing.input_stride);
    on_both_16_bit_kernels<T>(
        [&](auto... options) { check_packed_weights<T>(on, inputs, outputs, packing, options...); });
  }
}

HEDDLE_TYPED_TEST("gated_linear in 16 bits takes masks of each type", "[gated_linear]", HEDDLE_16_BIT_PATHS) {
  on_both_16_bit_kernels<T>([&](auto... options) {
    check_gated_mask<T, bool>(on, 50, options...);
    check_gated_mask<T, float>(on, 50, options...);
    if constexpr (is_16_bit_float<T>) check_gated_mask<T, T>(on, 50, options...);
  });
}

HEDDLE_GPU_TEST("gated_linear keeps the weights of narrow layers on chip", "[gated_linear]") {
  for (const shape& sizes : {shape{17001, 9, 7},
                             {5000, 100, 200},
                             {2100, 128, 520},
                             {1100, 33, 1100},
                             {70000, 64, 8},
                             {52000, 131, 70},
                             {52000, 384, 9}}) {
    for (const storage kind : {storage::packed, storage::shifted, storage::transposed, storage::sliced}) {
      check_many_rows<bfloat16>(on, kind, sizes);
    }
    check_many_rows<float>(on, storage::packed, sizes, heddle::precision::f16);
  }
  trial t(on);
  CHECK(gated_problem<half>(t, t.uniform({17000, 8}, 1000, 1004), 3).run(on));
  check_gated_mask<bfloat16, bool>(on, 6000);
}

HEDDLE_TYPED_TEST("gated_linear takes each way through the main loop", "[gated_linear]", bfloat16, float) {
  // Weights that stay in shared memory; rows that do, in clusters, with an odd number of tiles; rows that are read
  // twice; rows that are copied first; a split depth.
  for (const shape& sizes : {shape{17000, 24, 136},
                             {17000, 136, 256},
                             {8900, 200, 130},
                             {17000, 648, 3},
                             {390, 650, 270},
                             {3, 2048, 130},
                             {70, 2050, 130}}) {
    if (!is_gpu<Executor> && sizes[0] > 1000) continue;
    check_many_rows<T>(on, storage::packed, sizes);
  }
}

HEDDLE_TYPED_TEST("gated_linear takes few rows with awkward weights", "[gated_linear]", half, float, double) {
  check_gated_shapes<gated_problem<T>>(on, {{1, 257, 257}, {23, 2051, 9}, {32, 31, 130}, {201, 3, 1}});
}

HEDDLE_TEST("gated_linear rounds float to TF32 or bf16 on request", "[gated_linear]") {
  const std::vector<shape> shapes{{131, 72, 72}, {33, 21, 7}, {9, 384, 136}, {5, 520, 8}, {300, 131, 9}};
  check_gated_shapes<gated_problem<float>>(on, shapes, heddle::precision::tf32);
  check_gated_shapes<gated_problem<float>>(on, shapes, heddle::precision::bf16);
}

}  // namespace test
