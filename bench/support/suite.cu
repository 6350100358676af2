#include "support/suite.hpp"

#include <benchmark/benchmark.h>

#include <exception>
#include <heddle/core/executor.cuh>
#include <iostream>
#include <utility>

#include "support/problem.cuh"
#include "support/timer.hpp"

namespace bench {
namespace {

/// Sets the counters that the console and report.py read; one that does not apply is left out.
void set_counters(benchmark::UserCounters& counters, const timing& time, index_t least_bytes, const figures& recorded) {
  const auto set = [&](const char* name, double value) {
    if (value > 0) counters[name] = value;
  };
  set("runs", time.runs);
  set("host_bound", time.host_bound ? 1 : 0);
  set("gb_per_second", 1e-3 * static_cast<double>(least_bytes) / time.microseconds);
  set("share_of_limit", recorded.limit / time.microseconds);
  set("recorded_peer_us", recorded.peer_time);
}

}  // namespace

void suite::add(const std::string& name, const recipe& workload, solver solve) {
  auto body = [this, name, workload, solve = std::move(solve)](benchmark::State& state) {
    try {
      measure(state, workload, solve);
    } catch (const unsupported& reason) {
      std::cerr << name << " is left out: " << reason.what() << '\n';
      state.SetLabel(unsupported::label);
      state.SkipWithError(reason.what());
    } catch (const std::exception& error) {
      ++failures_;
      state.SkipWithError(error.what());
      cudaGetLastError();  // so that the next benchmark is not blamed for it
    }
  };
  // Google Benchmark would report a mean, so it is given a single iteration that takes the median's time.
  benchmark::RegisterBenchmark(name.c_str(), std::move(body))
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

const problem& suite::load(const recipe& workload) {
  if (!loaded_ || loaded_id_ != workload.id) {
    loaded_.reset();
    heddle::gpu{}.release_scratch();
    loaded_ = workload.make();
    loaded_id_ = workload.id;
  }
  return *loaded_;
}

void suite::measure(benchmark::State& state, const recipe& workload, const solver& solve) {
  const problem& data = load(workload);
  const call timed = solve(data);
  data.poison();
  timing time = time_once(timed);
  timed.finish();
  const std::optional<problem::errors> error = data.verify(!timed.may_be_inexact);
  if (!settings_.once) time = time_median(timed);

  const figures& recorded = workload.recorded;
  while (state.KeepRunning()) state.SetIterationTime(1e-6 * time.microseconds);
  set_counters(state.counters, time, data.least_bytes(), recorded);
  if (!settings_.once) state.counters["scratch_bytes"] = static_cast<double>(timed.scratch_bytes());
  if (error) {
    state.counters["relative_error"] = error->overall;
    state.counters["worst_error"] = error->worst;
  }
  state.SetLabel(concatenate(data.description(), " | ", recorded.peer));
}

std::optional<std::string> gpu_name() {
  int device = 0;
  cudaDeviceProp properties{};
  if (cudaGetDevice(&device) != cudaSuccess || cudaGetDeviceProperties(&properties, device) != cudaSuccess) return {};
  return properties.name;
}

}  // namespace bench
