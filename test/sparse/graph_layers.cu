#include <heddle/csr_format.cuh>
#include <heddle/edge_softmax.cuh>
#include <heddle/sddmm.cuh>

#include "sparse/graphs.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

struct reordered_values {
  __host__ __device__ float operator()(index_t /*row*/, index_t /*column*/, index_t edge) const {
    return values(order(edge));
  }
  kernel_view<const float, 1> values;
  kernel_view<int, 1> order;
};

struct additive_attention {
  template <class Real>
  __host__ __device__ Real operator()(Real target, Real source, index_t /*head*/, index_t /*feature*/) const {
    const Real sum = target + source;
    return sum > 0 ? sum : sum / 5;
  }
};

}  // namespace

HEDDLE_TEST("a GCN's backward pass is a transpose, an spmm and an sddmm", "[layers]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const index_t edges = g.columns.size();
    const auto a = pattern_of(t, g);
    const auto values = t.input<float, 1>("values", t.uniform({edges}));
    const auto x = t.input<float, 2>("x", t.uniform({g.nodes, 16}));
    const auto dy = t.input<float, 2>("dy", t.uniform({rows_of(g), 16}));
    const heddle::csr transpose{t.output<int, 1>("new_offsets", {g.nodes + 1}),
                                t.output<int, 1>("new_columns", {edges})};
    const auto order = t.output<int, 1>("order", {edges});
    const auto dx = t.output<float, 2>("dx", {g.nodes, 16});
    const auto dvalues = t.in_out<float, 1>("dvalues", tensor({edges}, 0));

    heddle::csr_transpose(on, a, transpose, heddle::edge_order{order});
    heddle::spmm(on, transpose, dy, dx, reordered_values{values, order}, heddle::tile<2048, 16>{});
    heddle::sddmm(on, a, dy, x, dvalues);

    const tensor rows = reference::edge_rows(g.offsets, edges);
    CHECK(t.matches(dx, reference::scatter(g.columns, rows, t.given(values), t.given(dy), g.nodes, roundoff<float>)));
    CHECK(t.matches(dvalues, reference::sddmm(g.offsets, g.columns, t.given(dy), t.given(x), t.given(dvalues),
                                              reference::dot_term, roundoff<float>)));
  });
}

HEDDLE_TEST("a GAT layer is an sddmm, an edge_softmax and an spmm", "[layers]") {
  constexpr index_t heads = 4;
  for_each_graph(on, [&](trial& t, const graph& g) {
    const auto a = pattern_of(t, g);
    const auto targets = t.input<float, 3>("targets", t.uniform({rows_of(g), heads, 1}, -3, 3));
    const auto sources = t.input<float, 3>("sources", t.uniform({g.nodes, heads, 1}, -3, 3));
    const auto x = t.input<float, 3>("x", t.uniform({g.nodes, heads, 8}));
    const auto attention = t.in_out<float, 2>("attention", tensor({g.columns.size(), heads}, 0));
    const auto y = t.output<float, 3>("y", {rows_of(g), heads, 8});

    heddle::sddmm(on, a, targets, sources, attention, heddle::term{additive_attention{}});
    heddle::edge_softmax(on, a.offsets, attention, attention);
    heddle::spmm(on, a, x, y, heddle::edge_values{attention}, heddle::tile<2048, 32>{});

    const tensor scores = reference::sddmm(g.offsets, g.columns, t.given(targets), t.given(sources), t.given(attention),
                                           additive_attention{}, roundoff<float>);
    const tensor weights = reference::edge_softmax(g.offsets, scores, scores, roundoff<float>);
    const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
    CHECK(t.matches(y, reference::scatter(rows, g.columns, weights, t.given(x), rows_of(g), roundoff<float>)));
  });
}

}  // namespace test
