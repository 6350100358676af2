#pragma once

#include <type_traits>

#include <heddle/detail/common/index_rule.cuh>

namespace heddle::detail {

template <class Function>
struct computed_indices {
  Function function;
};

template <class Indices>
inline constexpr bool is_computed = false;
template <class Function>
inline constexpr bool is_computed<computed_indices<Function>> = true;

template <int Size, int Alignment>
struct raw_words {
  using word = std::conditional_t<Alignment == 1, std::uint8_t,
                                  std::conditional_t<Alignment == 2, std::uint16_t, std::uint32_t>>;
  struct [[gnu::may_alias]] alignas(Alignment) type {
    word words[Size / sizeof(word)];
  };
};

/// Stands for every trivially copyable type of T's size and alignment. All its bits are 0 when value-initialised.
template <class T>
using raw_element = typename raw_words<sizeof(T), alignof(T)>::type;

/// y[o, j, i] = transform(x[o, index, i]). With `absent` for Transform, the elements are only moved.
template <class In, class Out, class Indices, class Transform>
struct gather_problem {
  using input = In;
  using output = Out;
  using indices_type = Indices;
  static constexpr bool is_copy = is_absent<Transform>;

  line_set<const In> x;
  line_set<Out> y;
  Indices indices;
  index_rule rule;
  Transform transform;
  Out fill;
};

}  // namespace heddle::detail
