#pragma once

#include <type_traits>

#include <heddle/core/bad_data.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/options.cuh>
#include <heddle/functors/index_rule.cuh>

namespace heddle::detail {

enum class on_negative : std::uint8_t { report, wrap, fill };

/// Turns a gather's indices into positions along the axis, or into one of two marks.
struct index_rule {
  static constexpr index_t use_fill = -1;
  static constexpr index_t use_zero = -2;

  index_t extent;
  on_negative negative;
  fault_sink faults;

  /// `place` is where the value lies among the indices.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t resolve(index_t value, index_t place) const {
    if (value < 0 && negative == on_negative::fill) return use_fill;
    if (value < 0 && negative == on_negative::wrap) value += extent;
    if (0 <= value && value < extent) return value;
    faults.report(fault::index, place);
    return use_zero;
  }
};

template <class... Options>
constexpr on_negative negative_rule() {
  constexpr bool wraps = has_option<wrap_negative_t, Options...>;
  constexpr bool fills = has_option<fill_negative<absent>, Options...>;
  static_assert(!(wraps && fills), "heddle: wrap_negative and fill_negative exclude each other");
  if (wraps) return on_negative::wrap;
  return fills ? on_negative::fill : on_negative::report;
}

// Indices are either the same for every line, as a `strided` or any callable of j, or one for each element.

template <class Index>
struct element_indices {
  line_set<const Index> lines;
  index_t outer_places, places, inner_places = 1;  ///< the row-major steps of o, j and i

  explicit element_indices(const line_set<const Index>& of)
      : lines(of), outer_places(of.length * of.inner.size), places(of.inner.size) {}
};

template <class Indices>
inline constexpr bool is_per_element = false;
template <class Index>
inline constexpr bool is_per_element<element_indices<Index>> = true;

/// The index of element (o, j, i), from a view.
template <class Indices>
HEDDLE_HOST_DEVICE index_t stored_index(const Indices& indices, [[maybe_unused]] index_t o, index_t j,
                                        [[maybe_unused]] index_t i) {
  if constexpr (is_per_element<Indices>) {
    return indices.lines.line(o, i)[j];
  } else {
    return indices[j];
  }
}

template <class Indices>
HEDDLE_HOST_DEVICE index_t place_of([[maybe_unused]] const Indices& indices, [[maybe_unused]] index_t o, index_t j,
                                    [[maybe_unused]] index_t i) {
  if constexpr (is_per_element<Indices>) {
    return o * indices.outer_places + j * indices.places + i * indices.inner_places;
  } else {
    return j;
  }
}

/// The indices that a view of rank 1, or of the data's own rank, stands for.
template <class View>
auto fold_indices(const argument& indices, [[maybe_unused]] int axis) {
  if constexpr (rank_of<View> == 1) {
    return as_strided<const value_t<View>>(indices);
  } else {
    return element_indices<value_t<View>>(as_lines<const value_t<View>>(indices, axis));
  }
}

}  // namespace heddle::detail
