#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/logsumexp/passes.cuh>
#include <heddle/detail/logsumexp/tuning.cuh>

namespace heddle::detail {

/// Rows whose values pass through a prologue, or `absent`, as they are loaded.
template <class T, class Prologue>
struct loaded_set : row_set<const T> {
  using real = accumulator_t<T>;
  Prologue prologue;

  /// The second launch bound of a kernel that `blocks` suit in float. Double takes twice the registers. A prologue may
  /// take any number, so with one the compiler chooses.
  static constexpr int min_blocks(int blocks) {
    if (sizeof(real) == 8) return 2;
    return is_absent<Prologue> ? min_blocks_per_sm(blocks) : 0;
  }

  [[nodiscard]] HEDDLE_DEVICE real value([[maybe_unused]] index_t row, [[maybe_unused]] index_t position, T raw) const {
    if constexpr (is_absent<Prologue>) {
      return convert<real>(raw);
    } else {
      return convert<real>(prologue(row, position, convert<real>(raw)));
    }
  }
};

/// The `count` segments of every row. With several, their states are written in place of y, as [rows, count].
template <class Rows, class Y>
struct segmented_rows {
  using element = typename Rows::element;
  using real = typename Rows::real;

  Rows x;
  element_set<Y> y;
  thread::softmax_state<real>* states = nullptr;
  index_t count = 1;
  index_t length = 0;  ///< of each segment but the last

  [[nodiscard]] HEDDLE_DEVICE strided<const element> segment(index_t row, index_t which) const {
    return {&x[row][which * length], smaller(length, x.columns - which * length), x.stride};
  }

  HEDDLE_DEVICE void write(index_t row, index_t which, const thread::softmax_state<real>& state) const {
    if (states != nullptr) {
      states[row * count + which] = state;
    } else {
      y[row] = logsumexp_as<Y>(state);
    }
  }
};

}  // namespace heddle::detail
