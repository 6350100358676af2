#include "support/text.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <zlib.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>

#include "support/memory.hpp"

namespace example {

text_file read_text(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) fail(path, "cannot be read: ", std::strerror(errno));
  std::string text;
  char block[1 << 16];
  for (int size = 0; (size = gzread(file.get(), block, sizeof block)) > 0; text.append(block, size)) {
    const bool is_past_limit = gzdirect(file.get()) == 0 && text.size() + size > (256U << 20);
    if (is_past_limit) fail(path, "unpacks to more than 256 MiB; unpack it with gunzip first");
    require_memory(1.5 * static_cast<double>(text.size()), path + ": reading this much");
  }
  int fault = Z_OK;
  const char* cause = gzerror(file.get(), &fault);  // "path: cause"
  if (fault != Z_OK) fail(path, "cannot be read", std::strrchr(cause, ':'));

  const auto size = static_cast<std::int32_t>(std::min<std::size_t>(text.size(), 1 << 30));  // ICU counts in 32 bits
  std::int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  if (const char* encoding = ucnv_detectUnicodeSignature(text.data(), size, &mark, &status)) {
    if (size == 1 << 30) fail(path, "is too large to decode; save it as UTF-8 with no byte-order mark");
    const icu::UnicodeString decoded(text.data() + mark, size - mark, encoding);
    decoded.toUTF8String(text.erase());
  }
  if (absl::StrContains(text, '\0')) fail(path, "is not a text file, plain or gzipped");
  // Windows doubles the CR of a line that has one. Text pasted from a document has no-break spaces and minus signs.
  absl::StrReplaceAll({{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}, {"\u2212", "-"}}, &text);
  if (absl::StripAsciiWhitespace(text).empty()) fail(path, "is empty");
  if (text.back() == '\n') text.pop_back();
  return {path, std::move(text)};
}

void write_file(const std::string& path, string_view bytes) {
  std::ofstream stream(path, std::ios::binary);
  if (!(stream << bytes << std::flush)) fail(path, "cannot be written: ", std::strerror(errno));
}

bool is_one_of(string_view word, string_view choices) {
  return absl::c_any_of(absl::StrSplit(choices, ' '), [&](auto each) { return absl::EqualsIgnoreCase(word, each); });
}

std::string quote(string_view text) { return StrCat("\"", text.substr(0, 40), text.size() > 40 ? "...\"" : "\""); }

std::optional<double> parse_real(string_view text, char decimal_mark) {
  std::string spelling = absl::AsciiStrToLower(text);
  if (absl::StrContains(spelling, 'x') || (decimal_mark != '.' && absl::StrContains(text, '.'))) return std::nullopt;
  absl::c_replace(spelling, decimal_mark, '.');
  absl::c_replace(spelling, 'd', 'e');
  double value = 0;
  return absl::SimpleAtod(spelling, &value) && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> parse_integer(string_view text) {
  if (std::int64_t value = 0; absl::SimpleAtoi(text, &value)) return value;
  const auto real = parse_real(text);
  if (!real || *real != std::floor(*real) || std::abs(*real) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

}  // namespace example
