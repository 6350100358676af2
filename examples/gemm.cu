// Runs the GEMM of gemm.cuh on small whole numbers, whose products are exact, and checks a sample of its results.

#include "gemm.cuh"

#include <random>

#include "support/command_line.hpp"
#include "support/device.cuh"

using example::bf16;
using heddle::convert;
using heddle::index_t;

template <class View>
bf16 entry_on_host(View a, View b, const example::bias_and_relu& epilogue, index_t row, index_t column) {
  float sum = 0;
  for (index_t k = 0; k < a.extent(1); ++k) sum += convert<float>(a(row, k)) * convert<float>(b(column, k));
  return convert<bf16>(epilogue(row, column, sum));
}

int main(int argc, char** argv) try {
  int m = 300;
  int n = 520;
  int k = 200;
  example::command_line flags("Multiplies two bf16 matrices on the tensor cores, then adds a bias and applies a ReLU.");
  flags.add("--rows", m, 1, "Rows of the result");
  flags.add("--columns", n, 1, "Columns of the result");
  flags.add("--depth", k, 1, "Terms of each sum");
  flags.parse(argc, argv);

  example::require_memory(2.0 * sizeof(bf16) * (1.0 * m * k + 1.0 * n * k + 1.0 * m * n), "the matrices");
  std::mt19937 random(0);
  const auto draw = [&](auto&& values) {
    for (auto& value : values) value = static_cast<float>(random() % 7) - 3;
    return values;
  };
  const auto a = draw(std::vector<bf16>(index_t{m} * k));
  const auto b = draw(std::vector<bf16>(index_t{n} * k));
  const auto bias = draw(std::vector<float>(n));
  const auto expected = [&](index_t at) {
    return entry_on_host(heddle::view(a, m, k), heddle::view(b, n, k), {bias.data()}, at / n, at % n);
  };

  std::vector<bf16> c(index_t{m} * n);
  example::run_on_best_device(flags.force_cpu(), [&](auto on) {
    if constexpr (std::is_same_v<decltype(on), heddle::gpu>) {
      const example::array left(on, a);
      const example::array right(on, b);
      const example::array result(on, c);
      const example::array offsets(on, bias);
      example::gemm(on, heddle::view(left, m, k), heddle::view(right, n, k), heddle::view(result, m, n),
                    example::bias_and_relu{offsets.data()});
      c = result.to_host(on);
    } else {
      for (index_t at = 0; at < index_t{m} * n; ++at) c[at] = expected(at);
    }
  });

  int wrong = 0;
  double total = 0;
  for (int sample = 0; sample < 10000; ++sample) {
    const auto at = static_cast<index_t>(random() % c.size());
    wrong += int{convert<float>(c[at]) != convert<float>(expected(at))};
    total += convert<float>(c[at]);
  }
  std::printf("mean of the sample: %.3f\nwrong: %d\n", total / 10000, wrong);
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  return example::report(error);
}
