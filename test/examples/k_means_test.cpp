#include "harness.hpp"

namespace example_test {

TEST_CASE("k_means reaches the inertia of scikit-learn", "[k_means][data]") {
  const auto [name, columns, clusters, inertia, most] =
      GENERATE(table<std::string, std::string, std::string, double, double>({
          {"geyser.csv", "duration,waiting", "2", 8901.76872, 172},
          {"iris.csv", "1-4", "3", 78.8514414, 62},
          {"breast_cancer.csv", "1-30", "2", 77943099.9, 438},
      }));
  CAPTURE(name);
  const outcome result = run_ok({"k_means", data_file("tables/" + name), "--columns", columns, "--clusters", clusters});
  CHECK_THAT(result.number("inertia"), WithinRel(inertia, 1e-8));
  CHECK(result.number("size 1") == most);
}

TEST_CASE("k_means comes within a percent of scikit-learn on the digits", "[k_means][data]") {
  // This table has many local minima.
  const outcome result = run_ok({"k_means", data_file("tables/digits.csv"), "--columns", "1-64", "--clusters", "10"});
  CHECK_THAT(result.number("inertia"), WithinRel(1165188.89, 0.01));
}

TEST_CASE("k_means puts each centre at the mean of its points", "[k_means]") {
  const std::string file = scratch_file("groups.csv", "x,y\n0,0\n100,7\n0,3\n102,7\n3,0\n");
  const outcome result = run_ok({"k_means", file, "--clusters", "2"});
  CHECK(result.number("size 1") == 3);
  CHECK(result.numbers("centre 1") == std::vector<double>{1, 1});
  CHECK(result.numbers("centre 2") == std::vector<double>{101, 7});
  CHECK(result.number("inertia") == 14);
  CHECK(run_ok({"k_means", file, "--clusters", "5"}).number("inertia") == 0);
}

TEST_CASE("k_means gives the same clusters on either device", "[k_means]") {
  CHECK_THAT(run_ok({"k_means"}).number("inertia"), WithinRel(run_ok({"k_means", "--cpu"}).number("inertia"), 1e-8));
}

TEST_CASE("k_means refuses what it cannot cluster", "[k_means]") {
  const std::string file = scratch_file("twice.csv", "1,2\n1,2\n3,4\n");
  check_refused({"k_means", file}, "--clusters");
  check_refused({"k_means", file, "--clusters", "3"}, "3 clusters need as many distinct points, and there are 2");
  check_refused({"k_means", file, "--clusters", "4"}, "4 clusters need as many points, and there are 3");
  check_refused({"k_means", scratch_file("huge.csv", "1e200\n-1e200\n"), "--clusters", "1"}, "too large to square");
  const outcome tiny = run({"k_means", scratch_file("tiny.csv", "1e-200\n-1e-200\n"), "--clusters", "2"});
  CHECK(tiny.status == 1);
  CHECK_THAT(tiny.errors, ContainsSubstring("too small to square"));
}

}  // namespace example_test
