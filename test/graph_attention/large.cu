#include "graph_attention/attention_problem.cuh"
#include "sparse/far_graphs.cuh"

namespace test {

HEDDLE_GPU_TEST("graph_attention and its backward pass take nodes past 2^31 elements", "[graph_attention][large]") {
  constexpr index_t heads = 8;
  constexpr index_t features = far_width / heads;
  for_each_far_graph(on, [&](trial& t, const graph& g, const far_rows& nodes) {
    const auto view_of = [&](const large_matrix<float>& matrix, index_t shift) {
      return heddle::view(matrix.data() + shift * far_width, nodes.end, heads, features);
    };
    const auto values_of = [&](const large_matrix<float>& matrix, index_t shift) {
      return tensor({g.nodes, heads, features}, nodes.of(matrix, shift).values);
    };
    const large_matrix<float> noise(nodes.end + 3 * g.nodes, far_width);
    const large_matrix<float> logsumexp(nodes.end, heads);
    noise.randomize();
    const auto p = view_of(noise, 0);
    const auto q = view_of(noise, g.nodes);
    const auto v = view_of(noise, 2 * g.nodes);
    const auto dy = view_of(noise, 3 * g.nodes);
    const reference::attention_results expected =
        reference::graph_attention({g.offsets,
                                    g.columns,
                                    values_of(noise, 0),
                                    values_of(noise, g.nodes),
                                    values_of(noise, 2 * g.nodes),
                                    scaled_product(1 / std::sqrt(features)),
                                    {}},
                                   values_of(noise, 3 * g.nodes), roundoff<float>);

    // One output at a time, to save memory.
    const auto check_output = [&](const char* name, const tensor& values, const auto& write) {
      INFO(name);
      const large_matrix<float> out(nodes.end, far_width);
      write(view_of(out, 0));
      CHECK(compare(values_of(out, 0), values, rounding_of(element_of<float>())));
      CHECK(compare(out.rows({0, nodes.first - 1}), tensor({2, far_width}), exactly));
    };
    const graph whole = nodes.whole(g);
    const auto a = pattern_of(t, whole);
    check_output("y", expected.y, [&](const auto& y) {
      heddle::graph_attention(on, a, p, q, v, y, heddle::score_logsumexp{logsumexp.view()});
    });
    CHECK(compare(nodes.of(logsumexp), expected.logsumexp, rounding_of(element_of<float>())));

    const auto transpose = transpose_of(t, whole);
    const auto backward = [&](const auto& dp, const auto& dq, const auto& dv) {
      heddle::graph_attention_backward(on, a, p, q, v, logsumexp.view(), dy, dp, dq, dv, transpose);
    };
    check_output("dp", expected.dp, [&](const auto& dp) { backward(dp, heddle::not_wanted, heddle::not_wanted); });
    check_output("dq", expected.dq, [&](const auto& dq) { backward(heddle::not_wanted, dq, heddle::not_wanted); });
    check_output("dv", expected.dv, [&](const auto& dv) { backward(heddle::not_wanted, heddle::not_wanted, dv); });
  });
}

}  // namespace test
