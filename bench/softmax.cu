#include <cmath>
#include <heddle/cross_entropy.cuh>
#include <heddle/logsumexp.cuh>
#include <heddle/softmax_backward.cuh>

#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

/// An input of [outer, length, inner], whose middle axis is the one to normalise.
template <class T>
struct lines_problem : problem {
  static constexpr double tolerance = sizeof(T) == 4 ? 1e-5 : 0x1p-8 + 1e-5;

  lines_problem(index_t outer, index_t length, index_t inner, const char* more = "")
      : problem(concatenate(type_name<T>, " ", outer, "x", length, inner > 1 ? concatenate("x", inner) : "", "; axis 1",
                            more)),
        outer(outer),
        length(length),
        inner(inner) {}

  template <class U>
  auto whole(U* data) const {
    return heddle::view(data, outer, length, inner);
  }

  /// Of term(place) over the line that holds that position.
  template <class Term>
  double sum_of_line(index_t position, const Term& term) const {
    const index_t first = position - position / inner % length * inner;
    return repeating::sum(length, [&](index_t i) { return term(first + i * inner); });
  }

  double share_at(index_t position) const {
    return std::exp(x[position]) / sum_of_line(position, [&](index_t at) { return std::exp(x[at]); });
  }

  index_t outer, length, inner;
  index_t size = outer * length * inner;
  input<T, repeating> x = add_input<T>(size, repeating{{fresh_bits(), -4, 4}});
};

template <class T>
struct softmax_problem : lines_problem<T> {
  using lines_problem<T>::lines_problem;

  void run(heddle::gpu on) const { heddle::softmax(on, this->whole(this->x.data), this->whole(y), 1); }

  T* y = this->template add_sampled_output<T>(this->size, [this](index_t position) {
    const double share = this->share_at(position);
    return expectation{position, share, this->tolerance * share};
  });
};

struct softmax_backward_problem : lines_problem<bf16> {
  softmax_backward_problem(index_t outer, index_t length, index_t inner)
      : lines_problem(outer, length, inner, "; from y and dy") {}

  void run(heddle::gpu on) const { heddle::softmax_backward(on, whole(y.data), whole(x.data), whole(dx), 1); }

  input<bf16, repeating> y = add_input<bf16>(size, repeating{{fresh_bits(), 0, 2 / static_cast<float>(length)}});
  bf16* dx = add_sampled_output<bf16>(size, [this](index_t position) {
    const double slope = x[position] - sum_of_line(position, [&](index_t at) { return y[at] * x[at]; });
    return expectation{position, y[position] * slope, y[position] * (tolerance * std::abs(slope) + 1e-5)};
  });
};

struct every_class_in_turn {
  index_t classes;

  __host__ __device__ index_t operator()(index_t line) const { return line * 7919 % classes; }
};

/// The losses, and the gradient of their sum of squares over 2.
struct cross_entropy_problem : lines_problem<bf16> {
  cross_entropy_problem(index_t outer, index_t length, index_t inner)
      : lines_problem(outer, length, inner, "; forward and backward") {}

  void run(heddle::gpu on) const {
    const auto of_lines = [&](auto* data) { return heddle::view(data, outer, inner); };
    heddle::cross_entropy(on, whole(x.data), of_lines(targets.data), of_lines(losses), 1);
    heddle::cross_entropy_backward(on, whole(x.data), of_lines(targets.data), of_lines(losses), whole(dx), 1);
  }

  index_t target_of(index_t line) const {
    return (line / inner * length + targets.generator(line)) * inner + line % inner;
  }
  double loss_of(index_t line) const { return -std::log(share_at(target_of(line))); }

  input<index_t, every_class_in_turn> targets = add_input<index_t>(outer * inner, every_class_in_turn{length});
  float* losses =
      add_sampled_output<float>(outer * inner, [this](index_t line) { return near(line, loss_of(line), 1e-5); });
  bf16* dx = add_sampled_output<bf16>(size, [this](index_t position) {
    const index_t line = position / inner / length * inner + position % inner;
    const double slope = (share_at(position) - (position == target_of(line) ? 1 : 0)) * loss_of(line);
    return expectation{position, slope, tolerance * std::abs(slope)};
  });
};

template <class Problem>
void add_lines(suite& all, const std::string& name, index_t outer, index_t length, index_t inner = 1) {
  const workload<Problem> row(all, "softmax/" + name, leading{outer}, length, inner);
}

}  // namespace

void add_softmax(suite& all) {
  add_lines<softmax_problem<float>>(all, "narrow", 4194304, 16);
  add_lines<softmax_problem<float>>(all, "medium", 65536, 1001);
  add_lines<softmax_problem<float>>(all, "wide", 1336, 50257);
  add_lines<softmax_problem<float>>(all, "columns", 1, 65536, 1000);
  add_lines<softmax_problem<bf16>>(all, "vocabulary", 2048, 128256);
  add_lines<softmax_problem<float>>(all, "planes", 32, 21, 262144);
  add_lines<softmax_problem<bf16>>(all, "planes_bf16", 32, 21, 262144);
  add_lines<softmax_problem<float>>(all, "middle", 2000000, 16, 2);
  add_lines<softmax_backward_problem>(all, "backward", 2048, 128256);
  add_lines<cross_entropy_problem>(all, "cross_entropy", 4096, 128256);
}

}  // namespace bench
