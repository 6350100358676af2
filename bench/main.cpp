#include <benchmark/benchmark.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/reporters.hpp"
#include "workloads.hpp"

namespace {

using arguments = std::vector<std::string_view>;

void print_help() {
  std::cout << "heddle_bench [--scale=FACTOR] [--once] [Google Benchmark's flags]\n"
               "Checks, then times, Heddle and its peers on the GPU. Limits and the column \"peer us\" (the\n"
               "fastest peer on record) are for an H100 80GB HBM3. Exits with 1 if any benchmark fails.\n\n"
               "  --scale=FACTOR  multiply each workload's leading size, and its limit to match\n"
               "  --once          run each benchmark once, with no warm-up, as for a profiler\n\n"
               "Real graphs are read from the folder graphs/ under the environment variable HEDDLE_DATA_DIR.\n\n";
  benchmark::PrintDefaultHelp();
}

/// The value of `name=value`, or an empty one for a bare `name`. The last use of a flag counts.
std::optional<std::string_view> flag_value(const arguments& given, std::string_view name) {
  std::optional<std::string_view> value;
  for (const std::string_view argument : given) {
    if (argument.substr(0, argument.find('=')) != name) continue;
    value = argument == name ? "" : argument.substr(name.size() + 1);
  }
  return value;
}

/// Reads the flags that Google Benchmark has left.
bench::settings parse_settings(const arguments& given) {
  bench::settings chosen;
  for (const std::string_view argument : given) {
    if (argument == "--once") {
      chosen.once = true;
    } else if (const auto value = flag_value({argument}, "--scale")) {
      const std::string text(*value);
      char* end = nullptr;
      chosen.scale = std::strtod(text.c_str(), &end);
      const bool in_range = chosen.scale > 0 && chosen.scale <= 16;
      if (*end != '\0' || !in_range) throw std::invalid_argument("--scale=FACTOR needs a number in (0, 16]");
    } else {
      throw std::invalid_argument("unknown flag " + std::string(argument) + "; see --help");
    }
  }
  return chosen;
}

/// Lets `$` stand for the end of a plain name, which the filter sees with Google Benchmark's suffixes.
std::string filter_on_plain_names() {
  std::string filter;
  for (const char each : benchmark::GetBenchmarkFilter()) {
    filter += each == '$' ? "(/iterations|$)" : std::string(1, each);
  }
  return filter;
}

void run_benchmarks(const arguments& given) {
  bench::with_plain_names<bench::table_reporter> table;
  bench::with_plain_names<benchmark::JSONReporter> json;
  const bool shows_table = flag_value(given, "--benchmark_format").value_or("console") == "console";
  const bool writes_json = !flag_value(given, "--benchmark_out").value_or("").empty() &&
                           flag_value(given, "--benchmark_out_format").value_or("json") == "json";
  const auto matched = benchmark::RunSpecifiedBenchmarks(shows_table ? &table : nullptr, writes_json ? &json : nullptr,
                                                         filter_on_plain_names());
  if (matched == 0) throw std::invalid_argument("no benchmark matches the filter");
}

}  // namespace

int main(int argc, char** argv) try {
  const arguments given(argv + 1, argv + argc);
  benchmark::Initialize(&argc, argv, print_help);
  bench::suite all(parse_settings({argv + 1, argv + argc}));

  if (flag_value(given, "--benchmark_list_tests").value_or("false") == "false") {
    const auto gpu = bench::gpu_name();
    if (!gpu) throw std::runtime_error("no CUDA GPU was found, and the benchmarks need one");
    std::cerr << *gpu << ", scale " << all.scale() << '\n';
    benchmark::AddCustomContext("gpu", *gpu);
    benchmark::AddCustomContext("scale", std::to_string(all.scale()));
  }

  for (const auto add : {bench::add_ceilings, bench::add_gather, bench::add_logsumexp, bench::add_softmax,
                         bench::add_spmm, bench::add_spmm_shapes, bench::add_graph_attention, bench::add_scatter_add,
                         bench::add_cholesky, bench::add_gaussian_mixture, bench::add_pairwise_distance,
                         bench::add_pairwise_reduce, bench::add_nearest_neighbors, bench::add_radius_neighbors,
                         bench::add_gated_linear, bench::add_triangle_update, bench::add_gemm}) {
    add(all);
  }
  run_benchmarks(given);
  benchmark::Shutdown();
  if (all.failures() > 0) throw std::runtime_error(std::to_string(all.failures()) + " of the benchmarks failed");
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "heddle_bench: " << error.what() << '\n';
  return EXIT_FAILURE;
}
