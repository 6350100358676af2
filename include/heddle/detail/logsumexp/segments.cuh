#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/core/options.cuh>
#include <heddle/thread/softmax.cuh>

namespace heddle::detail {

inline constexpr int logsumexp_threads = 256;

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

/// Where a row's state goes: its value to y, or with `states`, itself.
template <class Real, class Y>
struct row_results {
  element_set<Y> y;
  thread::softmax_state<Real>* states = nullptr;

  [[nodiscard]] bool is_even() const { return y.offset.rank == 1; }

  /// IsEven may repeat what is_even() says, which spares some arithmetic.
  template <bool IsEven = false>
  HEDDLE_DEVICE void write(index_t row, const thread::softmax_state<Real>& state) const {
    if (states != nullptr) {
      states[row] = state;
      return;
    }
    Y& result = IsEven ? y.data[row * y.offset.stride[0]] : y[row];
    if constexpr (is_16_bit<Y>) {
      // Ample for so few bits: either form is within 1e-4 of log1p where it is used.
      const Real rest = state.rest;
      result = convert<Y>(state.max + (rest < 0x1p-7F ? rest - rest * rest / 2 : __logf(1 + rest)));
    } else {
      result = convert<Y>(state.logsumexp());
    }
  }
};

/// The states of `count` segments of every row. With several, they go to the results as [rows, count].
template <class Rows, class Y>
struct segmented_rows {
  using element = typename Rows::element;
  using real = typename Rows::real;

  Rows x;
  row_results<real, Y> results;
  index_t count = 1;
  index_t length = 0;  ///< of each segment but the last

  [[nodiscard]] HEDDLE_DEVICE strided<const element> segment(index_t row, index_t which) const {
    return {&x[row][which * length], smaller(length, x.columns - which * length), x.stride};
  }

  HEDDLE_DEVICE void write(index_t row, index_t which, const thread::softmax_state<real>& state) const {
    results.write(row * count + which, state);
  }
};

}  // namespace heddle::detail
