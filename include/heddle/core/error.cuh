#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#include <heddle/core/config.cuh>

namespace heddle {

/// Why a call failed.
enum class errc : std::uint8_t {
  none,                ///< the call succeeded
  invalid_argument,    ///< a wrong shape, a null or misaligned pointer, an overlap, or a documented limit
  unreachable_memory,  ///< an argument lies where the executor cannot read or write
  bad_data,            ///< an argument holds an invalid value, such as an index out of range
  out_of_memory,       ///< scratch could not be allocated
  cuda_failure,        ///< the CUDA runtime or cuBLAS failed
};

class status;

namespace detail {
template <class... Parts>
HEDDLE_COLD status failure(errc code, const char* call, const Parts&... parts);
}

/// The outcome of a call that was given `std::nothrow`. It never allocates.
class [[nodiscard]] status {
 public:
  /// Whether the call succeeded. For a call on the GPU, this means that its work was enqueued.
  [[nodiscard]] bool ok() const noexcept { return code_ == errc::none; }
  /// Why the call failed; `errc::none` on success.
  [[nodiscard]] errc code() const noexcept { return code_; }
  /// Names the call, the argument and the cause; empty on success.
  [[nodiscard]] const char* message() const noexcept { return message_; }

 private:
  template <class... Parts>
  friend status detail::failure(errc code, const char* call, const Parts&... parts);

  errc code_ = errc::none;
  char message_[255] = {};
};

/// The exception that every call throws, unless it was given `std::nothrow`.
class error : public std::exception {
 public:
  /// Copies a failed status, so that code which used `std::nothrow` can throw it later.
  explicit error(const status& cause) noexcept : cause_(cause) {}
  /// A line that names the call, the argument and the cause.
  [[nodiscard]] const char* what() const noexcept override { return cause_.message(); }
  /// Why the call failed.
  [[nodiscard]] errc code() const noexcept { return cause_.code(); }

 private:
  status cause_;
};

namespace detail {

/// Appends to a C string, dropping what does not fit. Other types join in by overloading <<.
struct text_writer {
  char* text;
  std::size_t capacity;

  HEDDLE_COLD const text_writer& operator<<(const char* more) const {
    const std::size_t used = std::strlen(text);
    const std::size_t count = smaller(std::strlen(more), capacity - 1 - used);
    std::memcpy(text + used, more, count);
    text[used + count] = '\0';
    return *this;
  }

  HEDDLE_COLD const text_writer& operator<<(index_t number) const {
    char digits[24];
    std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(number));
    return *this << digits;
  }
};

template <class... Parts>
status failure(errc code, const char* call, const Parts&... parts) {
  status result;
  result.code_ = code;
  const text_writer out{result.message_, sizeof result.message_};
  ((out << "heddle::" << call << ": ") << ... << parts);
  return result;
}

// One program may mix files built with and without exceptions, so these have different symbols in each, and their
// callers are static or always inlined.
#ifdef __cpp_exceptions
inline namespace with_exceptions {
inline void raise_if_failed(const status& outcome) {
  if (!outcome.ok()) throw error(outcome);
}

template <class Allocator, class Stream>
void* allocate_or_null(void* allocator, std::size_t bytes, Stream stream) {
  try {
    return static_cast<Allocator*>(allocator)->allocate(bytes, stream);
  } catch (...) {
    return nullptr;
  }
}
}  // namespace with_exceptions
#else
inline namespace without_exceptions {
inline void raise_if_failed(const status& outcome) {
  if (outcome.ok()) return;
  std::fprintf(stderr, "%s\n", outcome.message());
  std::abort();
}

template <class Allocator, class Stream>
void* allocate_or_null(void* allocator, std::size_t bytes, Stream stream) {
  return static_cast<Allocator*>(allocator)->allocate(bytes, stream);
}
}  // namespace without_exceptions
#endif

}  // namespace detail
}  // namespace heddle
