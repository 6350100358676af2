#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/logsumexp/lines.cuh>
#include <heddle/detail/logsumexp/passes.cuh>

namespace heddle::detail {

/// It works in double, since one running sum in float would stop growing at 2^24 terms.
template <class T, class Y, class Pass, class Prologue = absent>
void run_pass(cpu_context& /*call*/, const line_arrays& arrays, const Pass& pass,
              [[maybe_unused]] const Prologue& prologue = {}) {
  row_set<const T> inputs[Pass::inputs];
  for (int k = 0; k < Pass::inputs; ++k) inputs[k] = as_rows<const T>(arrays.views[k], arrays.axis);
  [[maybe_unused]] const row_set<Y> output = as_rows<Y>(arrays.views[arrays.count - 1], arrays.axis);
  for (index_t row = 0; row < inputs[0].rows.size; ++row) {
    double values[Pass::inputs];
    const auto load = [&](index_t position) -> const auto& {
      for (int k = 0; k < Pass::inputs; ++k) values[k] = convert<double>(inputs[k][row][position]);
      if constexpr (!is_absent<Prologue>) {
        values[0] = convert<accumulator_t<T>>(prologue(row, position, static_cast<accumulator_t<T>>(values[0])));
      }
      return values;
    };
    typename Pass::template state<double> state;
    for (index_t i = 0; i < arrays.length(); ++i) {
      const decltype(pass.line(row, i).term(0, values)) terms[] = {pass.line(row, i).term(0, load(i))};
      state.push(terms);
    }
    if constexpr (Pass::maps) {
      for (index_t i = 0; i < arrays.length(); ++i)
        output[row][i] = convert<Y>(pass.line(row, i).finish(state)(0, load(i)));
    } else {
      pass.line(row, 0).finish(state);
    }
  }
}

template <index_t Length, class T, class Y, class Prologue, class Tile>
void run_logsumexp(cpu_context& call, const line_arrays& x, const element_set<Y>& y, const Prologue& prologue,
                   Tile /*tile*/) {
  run_pass<T, Y>(call, x, logsumexp_pass<Y>{{}, y}, prologue);
}

}  // namespace heddle::detail
