#include "support/reporters.hpp"

#include <iomanip>
#include <ostream>
#include <string>

namespace bench {
namespace {

constexpr int name_width = 48;
constexpr int cell_width = 10;

struct column {
  const char* heading;
  const char* counter;
  int decimals;
  double factor = 1;
  bool scientific = false;
};

constexpr column columns[] = {
    {"GB/s", "gb_per_second", 0},
    {"% limit", "share_of_limit", 0, 100},
    {"peer us", "recorded_peer_us", 1},
    {"error", "relative_error", 1, 1, true},
    {"runs", "runs", 0},
};

void print_first_cell(std::ostream& out, const std::string& name) {
  out << std::left << std::setw(name_width) << name << std::right << std::fixed << std::setw(cell_width);
}

}  // namespace

bool table_reporter::ReportContext(const Context&) {
  name_field_width_ = name_width;
  std::ostream& out = GetOutputStream();
  print_first_cell(out, "benchmark");
  out << "median us";
  for (const column& each : columns) out << std::setw(cell_width) << each.heading;
  out << '\n';
  return true;
}

void table_reporter::PrintRunData(const Run& run) {
  if (run.counters.empty()) {  // a failure, whose fields differ between versions of Google Benchmark
    ConsoleReporter::PrintRunData(run);
    return;
  }
  if (run.aggregate_unit == benchmark::kPercentage) return;
  std::ostream& out = GetOutputStream();
  print_first_cell(out, run.benchmark_name());
  out << std::setprecision(1) << run.GetAdjustedRealTime();
  for (const column& each : columns) {
    out << std::setw(cell_width) << std::setprecision(each.decimals)
        << (each.scientific ? std::scientific : std::fixed);
    if (const auto found = run.counters.find(each.counter); found != run.counters.end()) {
      out << each.factor * found->second.value;
    } else {
      out << '-';
    }
  }
  out << (run.counters.count("host_bound") > 0 ? " host-bound\n" : "\n");
}

}  // namespace bench
