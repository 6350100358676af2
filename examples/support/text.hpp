// What every reader and writer shares: whole text files, their numbers, and messages that say where.
#pragma once

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <cstdio>
#include <optional>
#include <stdexcept>

namespace example {

using absl::StrCat;
using absl::string_view;

/// Throws "place: cause". The place is a path, or `at(path, line)` for the fault of one line. Lines count from 1.
template <class... Parts>
[[noreturn]] void fail(string_view place, const Parts&... cause) {
  throw std::runtime_error(StrCat(place, ": ", cause...));
}
inline std::string at(string_view path, std::int64_t line) { return StrCat(path, ":", line); }

/// Says on standard error how a file was read, where it could have meant something else.
template <class... Parts>
void note(string_view path, const Parts&... parts) {
  std::fputs(StrCat("note: ", path, ": ", parts..., "\n").c_str(), stderr);
}

struct text_file {
  std::string path;
  std::string text;  ///< with no byte-order mark, and '\n' between lines
};

/// Reads any superset of ASCII, or Unicode with a byte-order mark, plain or gzipped. Refuses binary and empty files.
text_file read_text(const std::string& path);

void write_file(const std::string& path, string_view bytes);

/// Is `word`, in any case, among the `choices`, which spaces separate?
bool is_one_of(string_view word, string_view choices);

/// `text` in quotation marks, cut to a length that suits a message.
std::string quote(string_view text);

/// The finite number that is the whole of `text`, if there is one. Fortran's 1.5D+3 counts.
std::optional<double> parse_real(string_view text, char decimal_mark = '.');

/// The integer that is the whole of `text`, if there is one. 3.0 and 3e+00 count, since NumPy and R write them.
std::optional<std::int64_t> parse_integer(string_view text);

}  // namespace example
