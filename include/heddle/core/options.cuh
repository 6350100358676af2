#pragma once

#include <new>
#include <type_traits>

#include <heddle/core/config.cuh>
#include <heddle/core/error.cuh>

namespace heddle {

/// Option: the share of the work that a GPU block or a group of threads takes, in place of the library's choice.
/// Each call says what the two numbers mean. The CPU executor ignores it.
template <int First, int Second = 1>
struct tile {
  static constexpr int first = First;    ///< the first number; for a matrix, usually its rows
  static constexpr int second = Second;  ///< the second number, which calls with only one ignore
};

/// Option: a factor for each row of a gated layer's result. Where it is 0 the row is exactly 0, whatever the input
/// holds. In gated_linear that result is y. In triangle_update it is a and b, and y itself is not masked.
template <class View>
struct mask {
  View values;  ///< the shape of the input less its last axis; bool, the input's type or its accumulator
};
template <class View>
mask(View) -> mask<View>;

/// Option: a function that each output passes through, exactly once, on its way to memory. It is called with the
/// output's indices and then its value as an accumulator.
template <class Function>
struct epilogue {
  Function function;  ///< returns the value to store
};
template <class Function>
epilogue(Function) -> epilogue<Function>;

/// Stands for an output that you do not need, such as a gradient or all of a layer's gradients. It is not computed.
inline constexpr detail::absent not_wanted;

namespace detail {

/// Options of one kind share a key, which is how a call lists and finds them: `tile<64, 64>` has the key of any tile.
template <class Option>
struct option_key {
  using type = Option;
};
template <template <class...> class Option, class... Arguments>
struct option_key<Option<Arguments...>> {
  using type = Option<std::conditional_t<true, absent, Arguments>...>;
};
using any_tile = tile<0, 0>;
template <int First, int Second>
struct option_key<tile<First, Second>> {
  using type = any_tile;
};

struct any_edge_scale {};
struct any_metric {};

/// Specialised for the keys that stand for a whole family of functors.
template <class Key, class Option>
inline constexpr bool has_key = std::is_same_v<Key, typename option_key<Option>::type>;

template <class Key, class... Options>
inline constexpr int option_count = (0 + ... + int{has_key<Key, Options>});

template <class Key, class... Options>
inline constexpr bool has_option = option_count<Key, Options...> > 0;

/// The option with that key, or `absent`.
template <class Key>
absent find_option() {
  return {};
}
template <class Key, class First, class... Rest>
auto find_option([[maybe_unused]] const First& first, [[maybe_unused]] const Rest&... rest) {
  if constexpr (has_option<Key, First>) {
    return first;
  } else {
    return find_option<Key>(rest...);
  }
}

template <class Key, class... Options>
using option_t = decltype(find_option<Key>(std::declval<Options>()...));

template <class Option, class Default>
auto value_or([[maybe_unused]] const Option& option, [[maybe_unused]] const Default& otherwise) {
  if constexpr (is_absent<Option>) {
    return otherwise;
  } else {
    return option;
  }
}

/// The view that an option such as `mask` wraps, or `absent`.
template <template <class> class Option, class... Options>
auto find_values(const Options&... options) {
  return value_or(find_option<Option<absent>>(options...), Option<absent>{}).values;
}

/// The function that an option such as `epilogue` wraps, or `absent`.
template <template <class> class Option, class... Options>
auto find_function(const Options&... options) {
  return value_or(find_option<Option<absent>>(options...), Option<absent>{}).function;
}

/// Stops the compilation unless each option is `std::nothrow` or has one of the keys, and none is repeated.
///
/// A scale or a metric is known by its signature alone, so one with the wrong signature counts as unknown.
template <class... Keys, class... Options>
constexpr void allow_options(const Options&... /*options*/) {
  constexpr bool all_known =
      (option_count<std::nothrow_t, Options...> + ... + option_count<Keys, Options...>) == sizeof...(Options);
  if constexpr ((std::is_same_v<Keys, any_edge_scale> || ...)) {
    static_assert(
        all_known,
        "heddle: unknown option for this call; a scale must take (index_t row, index_t column, index_t edge)");
  } else if constexpr ((std::is_same_v<Keys, any_metric> || ...)) {
    static_assert(
        all_known,
        "heddle: unknown option for this call; a metric needs add(Real sum, Real p, Real q) and finish(Real sum)");
  } else {
    static_assert(all_known, "heddle: unknown option for this call");
  }
  static_assert(option_count<std::nothrow_t, Options...> <= 1 && ((option_count<Keys, Options...> <= 1) && ...),
                "heddle: repeated option");
}

/// What a call returns: a status if `std::nothrow` is among its options, else nothing.
template <class... Options>
using result_t = std::conditional_t<has_option<std::nothrow_t, Options...>, status, void>;

template <class... Options>
static result_t<Options...> conclude(const status& outcome) {
  if constexpr (has_option<std::nothrow_t, Options...>) {
    return outcome;
  } else {
    raise_if_failed(outcome);
  }
}

}  // namespace detail
}  // namespace heddle
