#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "support/call.hpp"
#include "support/figures.hpp"

namespace benchmark {
class State;  // NOLINT(readability-identifier-naming)
}

namespace bench {

class problem;

struct settings {
  double scale = 1;   ///< multiplies each workload's leading size
  bool once = false;  ///< one run of each benchmark, with no warm-up
};

/// A problem that is yet to be made, and the figures that its solvers are held against.
struct recipe {
  std::string id;
  figures recorded;
  std::function<std::shared_ptr<problem>()> make;
};

/// Registers benchmarks with Google Benchmark and runs each: poison, solve, verify, then time.
/// It holds one problem at a time, made when the first benchmark that needs it runs.
class suite {
 public:
  using solver = std::function<call(const problem&)>;

  explicit suite(settings chosen) : settings_(chosen) {}

  double scale() const { return settings_.scale; }
  int failures() const { return failures_; }

  /// Neighbouring benchmarks whose recipes have the same id share one problem.
  void add(const std::string& name, const recipe& workload, solver solve);

 private:
  const problem& load(const recipe& workload);
  void measure(benchmark::State& state, const recipe& workload, const solver& solve);

  settings settings_;
  std::string loaded_id_;
  std::shared_ptr<problem> loaded_;
  int failures_ = 0;
};

/// The name of the current GPU, if there is one.
std::optional<std::string> gpu_name();

}  // namespace bench
