#pragma once

#include <functional>
#include <vector>

#include "support/cases.cuh"
#include "support/replica.hpp"

// What every call promises, checked once for all of them. A call's tests only describe a few ways to make it.
namespace test {

/// A call with its arguments chosen, from a generic lambda `(on, at)` that passes `at(view)` for each of its views.
class bound_call {
 public:
  template <class Call>
  bound_call(const Call& call) : on_cpu_(call), on_gpu_(call) {}

  void operator()(const heddle::cpu& on, const relocation& at) const { on_cpu_(on, at); }
  void operator()(const heddle::gpu& on, const relocation& at) const { on_gpu_(on, at); }

 private:
  std::function<void(const heddle::cpu&, const relocation&)> on_cpu_;
  std::function<void(const heddle::gpu&, const relocation&)> on_gpu_;
};

/// A call whose scratch is `optional` takes some, but still works, with the same bits, if it is refused.
/// One whose scratch is `dispensable` may then give other bits. Of `mixed` scratch, only some is dispensable.
enum class scratch : std::uint8_t { none, some, optional, dispensable, mixed, unspecified };

struct scenario {
  scratch need;
  /// Makes the arrays, named as the call's messages name them. The call must use them all.
  std::function<bound_call(trial&)> bind;
  bool warm_up_before_capture = false;
  bool updates_in_place = false;  ///< so that a second call gives another result
};

using scenarios = std::vector<scenario>;

void check_repeatability(const heddle::cpu& on, const scenarios& all);
void check_repeatability(const heddle::gpu& on, const scenarios& all);
void check_graph_replay(const scenarios& all);
void check_derived_graphs(const scenarios& all);
void check_other_contexts(const scenario& one);
void check_capture_elsewhere(const scenarios& all);
void check_graph_owned_memory(const scenarios& all);
void check_allocator(const scenarios& all);
void check_pending_error(const scenarios& all);
void check_unreachable_memory(const std::string& call_name, const scenario& one);

}  // namespace test

/// The cases of one call, given its name and an expression for its scenarios, the smallest first.
// NOLINTBEGIN(bugprone-macro-parentheses): `call` is a literal to be joined
#define HEDDLE_TEST_PROMISES(call, all)                                                                             \
  HEDDLE_TEST(call " gives the same bits again and from several threads", "[" call "][promises]") {                 \
    check_repeatability(on, all);                                                                                   \
  }                                                                                                                 \
  HEDDLE_GPU_TEST(call " can be captured and replayed", "[" call "][promises][graph]") { check_graph_replay(all); } \
  HEDDLE_GPU_TEST(call " with a fixed_buffer can be cloned and nested", "[" call "][promises][graph]") {            \
    check_derived_graphs(all);                                                                                      \
  }                                                                                                                 \
  HEDDLE_GPU_TEST(call " runs in one context after another", "[" call "][promises][contexts]") {                    \
    check_other_contexts((all).back());                                                                             \
  }                                                                                                                 \
  HEDDLE_GPU_TEST(call " can be captured with memory of the graph", "[" call "][promises][graph]") {                \
    check_graph_owned_memory(all);                                                                                  \
  }                                                                                                                 \
  HEDDLE_GPU_TEST(call " runs on a new thread while another captures", "[" call "][promises][graph]") {             \
    check_capture_elsewhere(all);                                                                                   \
  }                                                                                                                 \
  HEDDLE_GPU_TEST(call " takes scratch from a given allocator", "[" call "][promises]") { check_allocator(all); }   \
  HEDDLE_GPU_TEST(call " leaves a pending CUDA error alone", "[" call "][promises][api_errors]") {                  \
    check_pending_error(all);                                                                                       \
  }                                                                                                                 \
  HEDDLE_GPU_TEST(call " refuses unreachable memory", "[" call "][promises]") {                                     \
    check_unreachable_memory(call, (all).front());                                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
