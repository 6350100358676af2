#pragma once

#include <initializer_list>

#include <heddle/core/argument.cuh>
#include <heddle/core/error.cuh>
#include <heddle/core/overlap.cuh>

namespace heddle::detail {

/// One call in progress. It keeps its first failure and ignores what is asked of it afterwards, so that wrappers and
/// launchers read as straight lines. Each executor has a context that derives from it.
class call {
 public:
  explicit call(const char* name) : name_(name) {}
  call(const call&) = delete;
  call& operator=(const call&) = delete;

  [[nodiscard]] bool ok() const { return outcome_.ok(); }

  template <class... Parts>
  HEDDLE_COLD void fail(errc code, const Parts&... parts) {
    if (ok()) outcome_ = failure(code, name_, parts...);
  }

  template <class... Parts>
  void require(bool condition, const Parts&... otherwise) {
    if (!condition) fail(errc::invalid_argument, otherwise...);
  }

  /// Requires a shape of `a`, unless it was left out. `sources` are what that shape follows from.
  template <class... Sources>
  void require_shape(const argument& a, const shape& expected, const Sources&... sources) {
    require(a.name == nullptr || a.extents == expected, a.name, " is ", a.extents, " but must be ", expected,
            " to go with ", sources...);
  }

  /// An axis of `of` counted from the front; 0 after a failure.
  int resolve_axis(int axis, const argument& of) {
    const int rank = of.extents.rank;
    require(-rank <= axis && axis < rank, "axis ", axis, " is out of range for ", of);
    return ok() ? (axis + rank) % rank : 0;
  }

 protected:
  ~call() = default;

  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] const status& first_failure() const { return outcome_; }

  void adopt(const status& outcome) {
    if (ok()) outcome_ = outcome;
  }

  /// Checks each argument's layout, that `reaches` its memory, and that outputs overlap nothing. The first output may
  /// coincide with the first input if `in_place` allows it.
  template <class Reaches>
  void check_memory(std::initializer_list<argument> inputs, std::initializer_list<argument> outputs, bool in_place,
                    Reaches reaches, const char* otherwise) {
    for (const auto& arguments : {inputs, outputs}) {
      for (const argument& a : arguments) {
        check_layout(a);
        if (ok() && a.has_elements() && !reaches(a.data)) fail(errc::unreachable_memory, a, otherwise);
      }
    }
    for (const argument& output : outputs) {
      if (!ok() || !output.has_elements()) continue;
      require(!overlaps_itself(output), output, " overlaps itself: an output needs distinct elements");
      for (const argument& input : inputs) {
        const bool may_coincide = in_place && &input == inputs.begin() && &output == outputs.begin();
        if (!may_coincide || !coincide(input, output)) require_apart(output, input);
      }
      for (const argument* earlier = outputs.begin(); earlier != &output; ++earlier) require_apart(output, *earlier);
    }
  }

 private:
  void check_layout(const argument& a) {
    // Sizes are multiplied in double, because absurd ones would overflow an integer.
    constexpr double max_bytes = 0x1p62;
    double dense_bytes = a.element_size;
    double spanned_bytes = 0;
    for (int axis = 0; axis < a.extents.rank; ++axis) {
      require(a.extents[axis] >= 0, a, " has a negative extent");
      dense_bytes *= static_cast<double>(larger(a.extents[axis], index_t{1}));
      spanned_bytes += static_cast<double>(a.extents[axis] - 1) * static_cast<double>(a.stride[axis]) * a.element_size;
    }
    require(dense_bytes < max_bytes && spanned_bytes < max_bytes, a, " is larger than any memory");
    if (!ok() || !a.has_elements()) return;
    for (int axis = 0; axis < a.extents.rank; ++axis) {
      require(a.stride[axis] >= 0 || a.extents[axis] == 1, a, " has a negative stride");
    }
    require(a.data != nullptr, a, " has a null pointer");
    require(is_aligned(a.data, a.alignment), a, " is not aligned for its element type");
  }

  void require_apart(const argument& output, const argument& other) {
    require(!other.has_elements() || !overlap(output, other), output, " overlaps ", other);
  }

  const char* name_;
  status outcome_;
};

}  // namespace heddle::detail
