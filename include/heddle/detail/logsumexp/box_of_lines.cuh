#pragma once

#include <heddle/detail/logsumexp/line_job.cuh>
#include <heddle/detail/logsumexp/line_share.cuh>

namespace heddle::detail {

/// One box of a pass's arrays in shared memory. The inputs hold T and the output Y.
template <class T, class Y, class Pass, class Prologue>
class box_of_lines {
  using real = accumulator_t<T>;

 public:
  using state = typename Pass::template state<real>;

  /// A team's line. One that does not exist stands for the box's first.
  struct line {
    bool exists;
    index_t row;
    shared_line<T> inputs[Pass::inputs];
    shared_line<Y> output;
    decltype(std::declval<Pass>().line(0, 0)) rule;
  };

  HEDDLE_DEVICE box_of_lines(const line_job& job, const Pass& pass, const Prologue& prologue, const box_number& at)
      : job_(job),
        pass_(pass),
        prologue_(prologue),
        outer_(job.outer.size_of(at.outer)),
        length_(job.along.size_of(at.along)),
        inner_(job.inner.size_of(at.inner)),
        first_row_(job.rows(at)),
        first_position_(index_t{at.along} * job.along.size),
        first_(staged<const T>(job.inputs[0], at)),
        last_(staged<const T>(job.inputs[Pass::inputs - 1], at)),
        output_(staged<Y>(job.output, at)) {}

  /// With those that a short box lacks between the others.
  [[nodiscard]] HEDDLE_DEVICE int lines() const { return outer_ * job_.inner.size; }

  /// Loads so many of the inputs. It ends with a barrier.
  template <int Inputs = Pass::inputs>
  HEDDLE_DEVICE void load() const {
    first_.load();
    if constexpr (Inputs > 1) last_.load();
    thread::wait_for_copies();
    __syncthreads();
  }

  /// It starts with a barrier.
  HEDDLE_DEVICE void store() const {
    __syncthreads();
    output_.store();
  }

  [[nodiscard]] HEDDLE_DEVICE line_share<T> own_share() const { return {job_.teams, job_.takes_packets, length_}; }

  /// The lines count with their inner axis fastest.
  [[nodiscard]] HEDDLE_DEVICE line line_at(int number) const {
    const auto place = job_.by_box_inner.divide(number);
    const bool exists = static_cast<int>(place.quotient) < outer_ && static_cast<int>(place.remainder) < inner_;
    const int o = exists ? static_cast<int>(place.quotient) : 0;
    const int i = exists ? static_cast<int>(place.remainder) : 0;
    const index_t row = first_row_ + o * job_.outer_rows + i * job_.inner_rows;
    line result{exists, row, {}, {}, pass_.line(row, first_position_)};
    result.inputs[0] = {first_(o, 0, i), job_.inputs[0].plan.pitch(1)};
    if constexpr (Pass::inputs > 1) result.inputs[1] = {last_(o, 0, i), job_.inputs[1].plan.pitch(1)};
    if constexpr (Pass::maps) result.output = {output_(o, 0, i), job_.output.plan.pitch(1)};
    return result;
  }

  /// Adds this thread's share of its line to a state.
  template <class Share>
  HEDDLE_DEVICE void reduce(const line& own, const Share& share, state& all) const {
    for_each_batch(own, share, [&](const auto& batch, const auto& values) {
      decltype(own.rule.term(0, values[0])) terms[sizeof values / sizeof values[0]];
#pragma unroll
      for (int k = 0; k < batch.size; ++k) terms[k] = own.rule.term(batch.position(k), values[k]);
      all.push(terms);
    });
  }

  /// Makes this thread's share of the output, from the state of the whole line.
  template <class Share>
  HEDDLE_DEVICE void map(const line& own, const Share& share, const state& all) const {
    const auto function = own.rule.finish(all);
    for_each_batch(own, share, [&](const auto& batch, const auto& values) {
      real results[sizeof values / sizeof values[0]];
#pragma unroll
      for (int k = 0; k < batch.size; ++k) results[k] = function(batch.position(k), values[k]);
      batch.store(own.output, results);
    });
  }

 private:
  template <class U>
  [[nodiscard]] HEDDLE_DEVICE block::staged_box<U> staged(const staged_array& array, const box_number& at) const {
    U* const corner = static_cast<U*>(const_cast<void*>(array.data)) + array.offsets(at);
    return {array.plan, shared_at<char>(array.start), corner, {outer_, length_, inner_}};
  }

  /// Calls visit(batch, its values as [elements, inputs]).
  template <class Share, class Visit>
  HEDDLE_DEVICE void for_each_batch(const line& own, const Share& share, const Visit& visit) const {
    share.for_each_batch(own.inputs[0], [&](const auto& batch) {
      constexpr int size = std::decay_t<decltype(batch)>::size;
      real values[size][Pass::inputs];
#pragma unroll
      for (int input = 0; input < Pass::inputs; ++input) {
        real loaded[size];
        batch.load(own.inputs[input], loaded);
#pragma unroll
        for (int k = 0; k < size; ++k) values[k][input] = loaded[k];
      }
      if constexpr (!is_absent<Prologue>) {
#pragma unroll
        for (int k = 0; k < size; ++k)
          values[k][0] = convert<real>(prologue_(own.row, first_position_ + batch.position(k), values[k][0]));
      }
      visit(batch, values);
    });
  }

  const line_job& job_;
  const Pass& pass_;
  const Prologue& prologue_;
  int outer_, length_, inner_;
  index_t first_row_, first_position_;
  block::staged_box<const T> first_, last_;
  block::staged_box<Y> output_;
};

}  // namespace heddle::detail
