#include "support/command_line.hpp"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <limits>

#include "support/text.hpp"

namespace example {

command_line::command_line(const std::string& description) : app_(std::make_unique<CLI::App>(description)) {
  add("--cpu", force_cpu_, "Run on the CPU even if there is a GPU");
}

command_line::~command_line() = default;

void command_line::add(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->check([](const std::string& text) { return text.empty() ? "is empty" : ""; });
}

void command_line::add(const std::string& name, double& value, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str()->check([](const std::string& text) {
    return parse_real(text).value_or(0) > 0 ? "" : quote(text) + " is not a positive number";
  });
}

void command_line::add(const std::string& name, int& value, int least, const std::string& help) {
  // Hands on plain digits, since CLI11 would read 010 as octal.
  app_->add_option(name, value, help)->capture_default_str()->transform([least](const std::string& text) {
    constexpr int most = std::numeric_limits<int>::max();
    const auto number = parse_integer(text);
    if (number && *number >= least && *number <= most) return std::to_string(*number);
    throw CLI::ValidationError(quote(text) + " is not a whole number from " + std::to_string(least) + " to " +
                               std::to_string(most));
  });
}

void command_line::add(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                       const std::string& help) {
  app_->add_option(name, value, help)->check(CLI::IsMember(choices));
}

void command_line::add(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void command_line::needs(const std::string& name, const std::string& other) {
  app_->get_option(name)->needs(app_->get_option(other));
}

bool command_line::has(const std::string& name) const { return app_->count(name) > 0; }

void command_line::parse(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app_->exit(error) == 0 ? EXIT_SUCCESS : 2);
  }
}

int report(const std::exception& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", error.what());
  return EXIT_FAILURE;
}

}  // namespace example
