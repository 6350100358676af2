#include "harness.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "support/text.hpp"

namespace example_test {
namespace {

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

struct scratch_folder {
  std::string path = std::filesystem::temp_directory_path() / "heddle-examples-XXXXXX";

  scratch_folder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

}  // namespace

std::string contents(const std::string& path) {
  std::ifstream stream(path);
  return {std::istreambuf_iterator<char>(stream), {}};
}

std::string scratch_path(const std::string& name) {
  static const scratch_folder folder;
  return folder.path + "/" + name;
}

std::string scratch_file(const std::string& name, const std::string& content) {
  example::write_file(scratch_path(name), content);
  return scratch_path(name);
}

std::string gzipped_file(const std::string& name, const std::string& content, int repeats) {
  gzFile file = gzopen(scratch_path(name).c_str(), "wb");
  gzwrite(file, content.data(), static_cast<unsigned>(content.size()));
  REQUIRE(gzclose(file) == Z_OK);
  const std::string member = contents(scratch_path(name));
  std::string members;
  for (int i = 0; i < repeats; ++i) members += member;
  return scratch_file(name, members);
}

std::string data_file(const std::string& name) {
  const std::string folder = environment("HEDDLE_DATA_DIR", HEDDLE_DATA_DIR);
  if (!std::filesystem::is_directory(folder)) SKIP("no real data in " << folder << "; set HEDDLE_DATA_DIR");
  return folder + "/" + name;
}

std::string outcome::text(const std::string& key) const {
  const std::size_t line = ("\n" + output).find("\n" + key + ": ");
  INFO("looking for " << key << " in:\n" << output);
  REQUIRE(line != std::string::npos);
  const std::size_t start = line + key.size() + 2;
  return output.substr(start, output.find('\n', start) - start);
}

std::vector<double> outcome::numbers(const std::string& key) const {
  std::string values = text(key);
  std::replace(values.begin(), values.end(), ';', ' ');
  std::istringstream stream(values);
  return {std::istream_iterator<double>(stream), {}};
}

double outcome::number(const std::string& key) const { return std::stod(text(key)); }

outcome run(const std::vector<std::string>& command, const std::vector<std::string>& launcher) {
  std::vector<std::string> words = command;
  words[0] = environment("HEDDLE_EXAMPLES_DIR", HEDDLE_EXAMPLES_DIR) + "/" + words[0];
  words.insert(words.begin(), launcher.begin(), launcher.end());
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(), [](std::string& word) { return word.data(); });

  const std::string output = scratch_file("stdout", "");
  const std::string errors = scratch_file("stderr", "");
  posix_spawn_file_actions_t redirections;
  posix_spawn_file_actions_init(&redirections);
  posix_spawn_file_actions_addopen(&redirections, STDOUT_FILENO, output.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&redirections, STDERR_FILENO, errors.c_str(), O_WRONLY, 0);
  pid_t child = 0;
  const int spawn_error = posix_spawn(&child, arguments[0], &redirections, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&redirections);

  INFO(words[0]);
  REQUIRE(spawn_error == 0);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WIFEXITED(status));
  return {WEXITSTATUS(status), contents(output), contents(errors)};
}

outcome run_ok(const std::vector<std::string>& command, const std::vector<std::string>& launcher) {
  outcome result = run(command, launcher);
  CAPTURE(command, result.output, result.errors);
  REQUIRE(result.status == 0);
  if (std::count(command.begin(), command.end(), "--cpu") > 0) {
    CHECK(result.text("device") == "CPU");
  } else if (environment("HEDDLE_REQUIRE_GPU", "") == "1") {
    CHECK_THAT(result.text("device"), StartsWith("GPU"));
  } else {
    CHECK_THAT(result.text("device"), StartsWith("GPU") || StartsWith("CPU"));
  }
  return result;
}

void check_refused(const std::vector<std::string>& command, const std::string& message) {
  const outcome result = run(command);
  CAPTURE(command);
  CHECK(result.status != 0);
  CHECK_THAT(result.errors, ContainsSubstring(message));
  CHECK_THAT(result.output, !ContainsSubstring("device:"));
}

std::string pdb_atom(const std::string& identity, double x, const std::string& element, const std::string& record) {
  char line[100];
  std::snprintf(line, sizeof line, "%-6s    1 %-15s   %8.3f   0.000   0.000  1.00 20.00          %2s\n", record.c_str(),
                identity.c_str(), x, element.c_str());
  return line;
}

}  // namespace example_test
