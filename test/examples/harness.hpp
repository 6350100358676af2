// Running the built examples, and making files for them and their readers.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <vector>

namespace example_test {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;

/// The bytes of a file.
std::string contents(const std::string& path);

/// The path of `name` in a folder that is removed when the tests end.
std::string scratch_path(const std::string& name);

/// Writes `content` there, and returns the path.
std::string scratch_file(const std::string& name, const std::string& content);

/// Writes `content`, `repeats` times over, as a gzipped file, and returns the path.
std::string gzipped_file(const std::string& name, const std::string& content, int repeats = 1);

/// The path of a real file under HEDDLE_DATA_DIR. Skips the test where there is no such folder.
std::string data_file(const std::string& name);

struct outcome {
  int status = 0;
  std::string output;
  std::string errors;

  /// What follows "key: " on a line of the output; fails the test if there is no such line.
  std::string text(const std::string& key) const;
  std::vector<double> numbers(const std::string& key) const;
  double number(const std::string& key) const;
};

/// Runs an example from HEDDLE_EXAMPLES_DIR, with the arguments that follow its name, under any `launcher`.
outcome run(const std::vector<std::string>& command, const std::vector<std::string>& launcher = {});

/// The same, and requires success on the right device: the CPU under --cpu, else the GPU under HEDDLE_REQUIRE_GPU=1.
outcome run_ok(const std::vector<std::string>& command, const std::vector<std::string>& launcher = {});

/// Checks that the example fails with `message`, and does so before it chooses a device.
void check_refused(const std::vector<std::string>& command, const std::string& message);

/// One atom record of a PDB file, for an atom on the x axis. `identity` is columns 13-27, from the atom's name to its
/// residue's insertion code.
std::string pdb_atom(const std::string& identity, double x, const std::string& element = "C",
                     const std::string& record = "ATOM");

}  // namespace example_test
