// What all the examples have in common, and the three whose results no outside source gives.

#include <cmath>

#include "harness.hpp"

namespace example_test {

TEST_CASE("every example explains itself and refuses unknown flags", "[flags]") {
  const std::string name = GENERATE("contact_map", "gcn", "gaussian_mixture", "triangle_update", "custom_kernel",
                                    "attention", "gemm", "k_means", "vecchia");
  const outcome help = run({name, "--help"});
  CHECK(help.status == 0);
  CHECK_THAT(help.output, ContainsSubstring("Usage") && ContainsSubstring("--cpu"));
  check_refused({name, "--no-such-flag"}, "--no-such-flag");
}

TEST_CASE("values that make no sense are refused", "[flags]") {
  for (const char* cutoff : {"0", "-1", "nan", "inf", "8A"}) {
    check_refused({"contact_map", "--cutoff", cutoff}, "is not a positive number");
  }
  for (const char* hops : {"-1", "1.5", "two", "99999999999"}) {
    check_refused({"gcn", "--hops", hops}, "is not a whole number from 0");
  }
  check_refused({"gaussian_mixture", "--components", "0"}, "is not a whole number from 1");
  check_refused({"gaussian_mixture", "--columns", "1"}, "FILE");
  check_refused({"gcn", "--features", ""}, "--features");
}

TEST_CASE("every example answers a bad file with its name and line and the cause", "[files]") {
  const std::vector<std::string> command =
      GENERATE(values<std::vector<std::string>>({{"contact_map"},
                                                 {"triangle_update"},
                                                 {"gcn"},
                                                 {"gaussian_mixture", "--components", "1"},
                                                 {"k_means", "--clusters", "1"}}));
  const auto check_file = [&](const std::string& path, const std::string& message) {
    std::vector<std::string> with_file = command;
    with_file.push_back(path);
    check_refused(with_file, path + message);
  };
  check_file(scratch_path("absent"), ": cannot be read: No such file");
  check_file(scratch_path(""), ": cannot be read: Is a directory");
  check_file(scratch_file("blank", " \r\n"), ": is empty");
  check_file(scratch_file("cut.gz", contents(gzipped_file("cut.gz", "1 2\n3 4\n")).substr(0, 20)),
             ": cannot be read: unexpected end of file");
  check_file(scratch_file("binary", std::string("PK\3\4\0\0", 6)), ": is not a text file");
  check_file(scratch_file("damaged", "1 2\n3 4\nATOM 6\n7 8\n"), ":3: ");
}

TEST_CASE("triangle_update depends on its direction and seed but not on the device", "[triangle_update]") {
  const outcome incoming = run_ok({"triangle_update"});
  CHECK(incoming.number("residues") == 60);
  const double norm = incoming.number("output norm");
  const double outgoing = run_ok({"triangle_update", "--outgoing"}).number("output norm");
  CHECK_THAT(run_ok({"triangle_update", "--cpu"}).number("output norm"), WithinRel(norm, 1e-5));
  CHECK_THAT(run_ok({"triangle_update", "--cpu", "--outgoing"}).number("output norm"), WithinRel(outgoing, 1e-5));
  CHECK_THAT(outgoing, !WithinRel(norm, 1e-4));
  CHECK_THAT(run_ok({"triangle_update", "--cpu", "--seed", "1"}).number("output norm"), !WithinRel(norm, 1e-4));

  // The normed contraction and its projection have variance near 1, and the gate's mean square is near 0.3.
  CHECK_THAT(norm * norm / (60 * 60 * 64), WithinAbs(0.3, 0.1));
}

TEST_CASE("triangle_update gives one result for both formats of an entry", "[triangle_update][data]") {
  const outcome pdb = run_ok({"triangle_update", data_file("structures/1A8O.pdb")});
  const outcome mmcif = run_ok({"triangle_update", "--cpu", data_file("structures/1A8O.cif")});
  CHECK(pdb.number("residues") == 70);
  CHECK_THAT(pdb.number("output norm"), WithinRel(mmcif.number("output norm"), 1e-5));
}

TEST_CASE("custom_kernel's filters are as wrong as they believe themselves to be", "[custom_kernel]") {
  // 10007 leaves the last warp part empty.
  const outcome result = run_ok({"custom_kernel", "--filters", "10007"});
  CHECK(result.number("filters") == 10007);
  CHECK(result.number("error after") < 0.7 * result.number("error before"));
  CHECK_THAT(result.number("error after"), WithinRel(result.number("error predicted"), 0.02));

  const outcome on_cpu = run_ok({"custom_kernel", "--filters", "10007", "--cpu"});
  for (const char* key : {"error after", "error predicted"}) {
    CHECK_THAT(result.number(key), WithinAbs(on_cpu.number(key), 1.01e-5));
  }
}

TEST_CASE("attention recalls a value with a long query, and averages them all with a short one", "[attention]") {
  const auto error = [](std::vector<std::string> flags) {
    flags.insert(flags.begin(), "attention");
    return run_ok(flags).number("recall error");
  };
  CHECK(error({"--keys", "1"}) == 0);
  CHECK(error({"--keys", "5", "--sharpness", "1000"}) < 0.05);
  // The mean of 5 values of variance 1 differs from one of them with variance 4 / 5.
  CHECK_THAT(error({"--keys", "5", "--sharpness", "1e-6"}), WithinRel(std::sqrt(0.8), 0.02));
  CHECK_THAT(error({"--sharpness", "5"}), WithinAbs(error({"--sharpness", "5", "--cpu"}), 1.01e-5));
}

TEST_CASE("gemm is exact on whole numbers, whatever its extents", "[gemm]") {
  for (const char* depth : {"1", "64", "333"}) {
    const std::vector<std::string> command{"gemm", "--rows", "131", "--columns", "257", "--depth", depth};
    const auto result = run_ok(command);
    CHECK(result.number("wrong") == 0);
    // A ReLU keeps about 0.4 standard deviations of a sum whose terms have variance 16.
    CHECK_THAT(result.number("mean of the sample"), WithinRel(0.4 * std::sqrt(16 * std::stod(depth) + 4), 0.15));
  }
}

}  // namespace example_test
