#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/options.cuh>
#include <heddle/thread/softmax.cuh>

namespace heddle::detail {

template <class T, class Prologue>
double load_on_host(const row_set<const T>& x, [[maybe_unused]] const Prologue& prologue, index_t row,
                    index_t position) {
  const auto value = convert<accumulator_t<T>>(x[row][position]);
  if constexpr (is_absent<Prologue>) {
    return value;
  } else {
    return convert<accumulator_t<T>>(prologue(row, position, value));
  }
}

/// One running sum in float would stop growing at 2^24 terms.
template <class T, class Prologue>
thread::softmax_state<double> state_on_host(const row_set<const T>& x, const Prologue& prologue, index_t row) {
  thread::softmax_state<double> state;
  for (index_t i = 0; i < x.columns; ++i) state.push(load_on_host(x, prologue, row, i));
  return state;
}

template <index_t Length, class T, class Prologue, class Y, class Tile>
void run_logsumexp(cpu_context& /*call*/, const row_set<const T>& x, const Prologue& prologue, const element_set<Y>& y,
                   Tile /*tile*/) {
  for (index_t row = 0; row < x.rows.size; ++row) y[row] = convert<Y>(state_on_host(x, prologue, row).logsumexp());
}

template <index_t Length, bool Log, class T, class Prologue, class Y>
void run_softmax(cpu_context& /*call*/, const row_set<const T>& x, const Prologue& prologue, const row_set<Y>& y) {
  for (index_t row = 0; row < x.rows.size; ++row) {
    const auto normalize = state_on_host(x, prologue, row).template normalizer<Log>();
    for (index_t i = 0; i < x.columns; ++i) y[row][i] = convert<Y>(normalize(load_on_host(x, prologue, row, i)));
  }
}

}  // namespace heddle::detail
