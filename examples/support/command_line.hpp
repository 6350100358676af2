#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;  // NOLINT(readability-identifier-naming): the name is CLI11's
}

namespace example {

/// An example's flags: CLI11, kept behind this class so that nvcc never parses it. Every example has --help and --cpu.
/// A name without dashes is positional, and the value that a variable already holds is its default.
class command_line {
 public:
  explicit command_line(const std::string& description);
  ~command_line();

  void add(const std::string& name, std::string& value, const std::string& help);  ///< not empty
  void add(const std::string& name, double& value, const std::string& help);       ///< positive and finite
  void add(const std::string& name, int& value, int least, const std::string& help);
  void add(const std::string& name, std::string& value, const std::vector<std::string>& choices,
           const std::string& help);
  void add(const std::string& name, bool& value, const std::string& help);

  /// Makes it an error to give `name` without `other`.
  void needs(const std::string& name, const std::string& other);

  /// Fills in the variables. Ends the program after --help, and with status 2 after a bad flag.
  void parse(int argc, char** argv);

  /// Whether the flag was given.
  bool has(const std::string& name) const;

  bool force_cpu() const { return force_cpu_; }

 private:
  std::unique_ptr<CLI::App> app_;
  bool force_cpu_ = false;
};

/// Prints the error, and returns the status for main to fail with.
int report(const std::exception& error);

}  // namespace example
