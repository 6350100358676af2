#pragma once

#include <numeric>

#include <heddle/core/argument.cuh>

namespace heddle::detail {

/// Decides whether a target is a sum of bounded multiples of some steps. That is hard in general, so the search has a
/// budget, and answers no when it runs out; slices and transposes of one buffer take a few steps.
class bounded_sum {
 public:
  /// Allows 0 to `most` times `step`.
  HEDDLE_OUTLINE void add(index_t step, index_t most) {
    if (step == 0 || most == 0) return;
    int place = 0;
    while (place < count_ && terms_[place].step > step) ++place;
    if (place == count_ || terms_[place].step != step) {
      for (int later = count_++; later > place; --later) terms_[later] = terms_[later - 1];
      terms_[place] = {step, 0};
    }
    terms_[place].most += most;
  }

  bool reaches(index_t target) { return search(terms_, target); }

 private:
  struct term {
    index_t step, most;
  };

  // NOLINTNEXTLINE(misc-no-recursion): at most one level per term
  HEDDLE_OUTLINE bool search(const term* first, index_t target) {
    const term* end = terms_ + count_;
    if (first == end) return target == 0;
    index_t rest = 0;
    for (const term* later = first + 1; later != end; ++later) rest += later->step * later->most;
    const auto [step, most] = *first;
    const index_t least = target > rest ? ceil_div(target - rest, step) : 0;
    for (index_t times = least; times <= most && times * step <= target && budget_-- > 0; ++times) {
      if (search(first + 1, target - times * step)) return true;
    }
    return false;
  }

  term terms_[2 * (max_rank + 1)] = {};  // largest step first
  int count_ = 0;
  int budget_ = 1000;
};

/// Whether two arguments with elements provably share a byte.
inline bool overlap(const argument& a, const argument& b) {
  // Walk up from a's first byte and down from b's last: they share a byte if the two walks can cover the gap.
  bounded_sum walks;
  const auto add_walks = [&walks](const argument& of) {
    index_t reach = of.element_size - 1;
    walks.add(1, reach);
    for (int axis = 0; axis < of.extents.rank; ++axis) {
      if (of.extents[axis] == 1) continue;
      walks.add(of.stride[axis] * of.element_size, of.extents[axis] - 1);
      reach += of.stride[axis] * of.element_size * (of.extents[axis] - 1);
    }
    return reach;
  };
  add_walks(a);
  const index_t last_of_b = reinterpret_cast<std::intptr_t>(b.data) + add_walks(b);
  const index_t gap = last_of_b - reinterpret_cast<std::intptr_t>(a.data);
  return gap >= 0 && walks.reaches(gap);
}

/// Whether steps along one axis, or along two, lead back to the same element.
inline bool overlaps_itself(const argument& a) {
  for (int one = 0; one < a.extents.rank; ++one) {
    if (a.extents[one] == 1) continue;
    if (a.stride[one] == 0) return true;
    for (int other = 0; other < one; ++other) {
      if (a.extents[other] == 1) continue;
      const index_t common = std::gcd(a.stride[one], a.stride[other]);
      if (a.stride[one] / common < a.extents[other] && a.stride[other] / common < a.extents[one]) return true;
    }
  }
  return false;
}

/// Whether two arguments are the same elements in the same order.
inline bool coincide(const argument& a, const argument& b) {
  bool same = a.data == b.data && a.element_size == b.element_size && a.extents == b.extents;
  for (int axis = 0; same && axis < a.extents.rank; ++axis) {
    same = a.extents[axis] == 1 || a.stride[axis] == b.stride[axis];
  }
  return same;
}

}  // namespace heddle::detail
