#include <heddle/sddmm.cuh>

#include "reference/sparse.hpp"
#include "support/cases.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("sddmm reads nodes past 2^31 elements", "[sddmm][large]") {
  constexpr index_t nodes = 8388610;
  const large_matrix<float> x(nodes, 256);
  x.randomize();
  for (const index_t edges : {3, 20000}) {
    trial t(on);
    tensor starts({nodes + 1});
    starts[nodes] = static_cast<double>(edges);
    const auto offsets = t.input<std::int32_t, 1>("offsets", starts);
    const auto columns = t.input<std::int32_t, 1>("columns", tensor({edges}, nodes - 2));
    const auto scores = t.output<float, 1>("scores", {edges});
    heddle::sddmm(on, heddle::csr{offsets, columns}, x.view(), x.view(), scores);
    CHECK(t.matches(
        scores, reference::sddmm(list({0, starts[nodes]}), tensor({edges}), x.rows({nodes - 1}), x.rows({nodes - 2}),
                                 tensor({edges}), reference::dot_term, roundoff<float>)));
  }
}

}  // namespace test
