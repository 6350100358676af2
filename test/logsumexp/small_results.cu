#include <heddle/logsumexp.cuh>

#include "support/cases.cuh"

namespace test {

HEDDLE_TEST("logsumexp of 0 and -40 is not 0", "[logsumexp]") {
  trial t(on);
  const auto x = t.input<double, 2>("x", tensor({1, 2}, {0, -40}));
  const auto y = t.output<double, 1>("y", {1});
  heddle::logsumexp(on, x, y, 1);
  CHECK(t.matches(y, list({4.248354255291589e-18}), {0, 1e-14}));
}

HEDDLE_TYPED_TEST("logsumexp and log_softmax keep terms that are lost beside 1", "[logsumexp][softmax]", float, double,
                  bfloat16) {
  // [outer, length, inner]: a row for a thread, a group, a warp, a block and several blocks; then columns.
  for (const shape& extents : {shape{50, 2, 1},
                               {50, 19, 1},
                               {50, 101, 1},
                               {50, 1024, 1},
                               {40, 20000, 1},
                               {2, 300000, 1},
                               {2, 9, 8},
                               {1, 5000, 3}}) {
    trial t(on);
    const index_t length = extents[1];
    const index_t inner = extents[2];
    const tensor peaks = t.integers({extents[0] * inner}, 0, length - 1);
    const auto is_peak = [&](index_t at) {
      return peaks[at / inner / length * inner + at % inner] == static_cast<double>(at / inner % length);
    };
    const auto x = t.input<T, 3>("x", tabulate(extents, [&](index_t at) { return is_peak(at) ? 0 : -60; }));
    const auto y = t.output<T, 2>("y", {extents[0], inner});
    const auto logs = t.output<T, 3>("log_softmax", extents);
    heddle::logsumexp(on, x, y, 1);
    heddle::log_softmax(on, x, logs, 1);

    const double rest = static_cast<double>(length - 1) * std::exp(-60.0);
    const tolerance relative{
        0, 2 * roundoff<T> + (200 + std::sqrt(length) * 100) * roundoff<double> + 200 * roundoff<wide<T>>};
    CHECK(t.matches(y, tensor({extents[0], inner}, rest), relative));
    CHECK(t.matches(logs, tabulate(extents, [&](index_t at) { return is_peak(at) ? -rest : -60; }), relative));
  }
}

}  // namespace test
