#include "harness.hpp"

namespace example_test {

TEST_CASE("vecchia is exact while every earlier point is a neighbour", "[vecchia]") {
  const outcome result = run_ok({"vecchia", "--points", GENERATE("1", "2", "31")});
  CHECK_THAT(result.number("log-likelihood"), WithinAbs(result.number("exact log-likelihood"), 1e-3));
}

TEST_CASE("vecchia is close to the exact likelihood, and the same on either device", "[vecchia]") {
  const outcome result = run_ok({"vecchia", "--points", "400"});
  const double found = result.number("log-likelihood");
  CHECK_THAT(found, WithinAbs(result.number("exact log-likelihood"), 0.5));
  CHECK_THAT(found, WithinAbs(run_ok({"vecchia", "--points", "400", "--cpu"}).number("log-likelihood"), 1e-2));
  CHECK(found > run_ok({"vecchia", "--points", "400", "--length", "0.01"}).number("log-likelihood") + 100);
}

}  // namespace example_test
