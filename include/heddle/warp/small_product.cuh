#pragma once

#include <cuda/std/array>

#include <heddle/arch/mma.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle {

namespace detail {

#if __CUDA_ARCH__ >= 800
template <class Real>
constexpr bool splits_into_tf32 = std::is_same_v<Real, float>;
#else
template <class Real>
constexpr bool splits_into_tf32 = false;
#endif

/// A lane's N entries of an operand, in the order that the instruction takes them.
template <class Real, int N>
struct operand_parts {
  Real heads[N], tails[N];

  template <bool Truncates = false>
  HEDDLE_DEVICE void set(int i, Real value) {
    if constexpr (splits_into_tf32<Real> && Truncates) {
      heads[i] = value;  // the tensor cores ignore its last 13 bits
      tails[i] = value - __uint_as_float(__float_as_uint(value) & ~0x1fffU);
    } else if constexpr (splits_into_tf32<Real>) {
      const tf32_parts parts(value);
      heads[i] = parts.head;
      tails[i] = parts.tail;
    } else {
      heads[i] = value;
    }
  }
};

}  // namespace detail

namespace warp {

template <class Real>
class left_operand;
template <class Real>
class right_operand;

/// 16 x 8 values in the registers of a warp, to which the tensor cores add products of small matrices.
///
/// It suits shapes that would leave most of a block::tile_product empty. All 32 lanes call each member together. Which
/// lane holds which entry is private: you reach the entries through functors. A new fragment holds zeros. There is no
/// shared storage and no barrier.
///
/// Floats are split into two TF32 parts, and three of the four products are added, so a term's relative error is about
/// 2^-21. An infinity gives NaN. Before sm_80 there are no such tensor cores, and shuffles stand in for them, which is
/// slow.
///
/// @tparam Real float or double.
///
/// ```cpp
/// #include <heddle/warp/small_product.cuh>
///
/// // One warp computes c[16, 8] = a[16, 8] * b[8, 8]^T.
/// __global__ void multiply(const float* a, const float* b, float* c) {
///   using namespace heddle::warp;
///   const left_operand<float> left(fragment<float>([&](int i, int k) { return a + 8 * i + k; }));
///   const right_operand<float> right([&](int j, int k) { return b + 8 * j + k; });
///   fragment<float> sums;
///   sums.add_product(left, right);
///   sums.for_each_pair([&](int i, int j, float first, float second) {
///     c[8 * i + j] = first;
///     c[8 * i + j + 1] = second;
///   });
/// }
/// ```
template <class Real>
class fragment {
  static_assert(detail::is_one_of<Real, float, double>, "heddle::warp::fragment: Real must be float or double");

 public:
  static constexpr int rows = 16;    ///< of the whole warp's values
  static constexpr int columns = 8;  ///< of the whole warp's values

  fragment() = default;

  /// Takes its values from `read(row, column)`, which is called for even columns.
  ///
  /// That returns anything whose `[0]` and `[1]` are that entry and the next, such as a pointer or a thread::packet.
  template <class Read, class = std::invoke_result_t<Read, int, int>>
  HEDDLE_DEVICE explicit fragment(const Read& read) {
    for_each_pair([&](int row, int column, Real& first, Real& second) {
      const auto pair = read(row, column);
      first = pair[0];
      second = pair[1];
    });
  }

  /// Calls visit(row, column, first, second) for each entry in an even column and the next. It may change them.
  template <class Visit>
  HEDDLE_DEVICE void for_each_pair(const Visit& visit) {
    visit(detail::lane_id() / 4, detail::lane_id() % 4 * 2, own_[0], own_[1]);
    visit(detail::lane_id() / 4 + 8, detail::lane_id() % 4 * 2, own_[2], own_[3]);
  }

  /// Calls `visit(value, other...)` for each entry, with what other fragments have in its place. It may change `value`.
  template <class Visit, class... Others>
  HEDDLE_DEVICE void zip(const Visit& visit, const fragment<Others>&... others) {
#pragma unroll
    for (int i = 0; i < 4; ++i) visit(own_[i], others.own_[i]...);
  }

  /// Adds another fragment, rounding to nearest.
  template <class Other>
  HEDDLE_DEVICE void add(const fragment<Other>& other) {
    zip([](Real& sum, Other term) { sum += term; }, other);
  }

  /// Adds a[16, 8] * b[8, 8]^T. In float the tensor cores round towards zero, so add() a new fragment's sums to the
  /// running ones after every few products.
  HEDDLE_DEVICE void add_product(const left_operand<Real>& a, const right_operand<Real>& b) {
    if constexpr (detail::splits_into_tf32<Real>) {
      detail::multiply_16x8x8(own_, a.parts_.tails, b.parts_.heads);
      detail::multiply_16x8x8(own_, a.parts_.heads, b.parts_.tails);
    }
    detail::multiply_16x8x8(own_, a.parts_.heads, b.parts_.heads);
  }

  /// Lane i gets the sum of row i of two fragments, one above the other.
  static HEDDLE_DEVICE Real sum_rows(const fragment& top, const fragment& bottom) {
    const int lane = detail::lane_id();
    // In each round, a lane hands half of its rows to another, and takes over that one's share of the rest.
    const auto share = [lane](Real lower, Real upper, int bit) {
      const bool is_upper = (lane & bit) != 0;
      return (is_upper ? upper : lower) + permute(is_upper ? lower : upper, lane ^ bit);
    };
    const Real of_top = share(top.own_[0] + top.own_[1], top.own_[2] + top.own_[3], 1);
    const Real of_bottom = share(bottom.own_[0] + bottom.own_[1], bottom.own_[2] + bottom.own_[3], 1);
    return permute(share(of_top, of_bottom, 2), lane % 8 * 4 + lane / 8);
  }

 private:
  template <class>
  friend class fragment;
  friend left_operand<Real>;

  Real own_[4] = {};
};

/// A fragment, made ready to be the first factor of any number of products.
///
/// All 32 lanes make it together. See fragment for an example.
///
/// @tparam Real float or double.
template <class Real>
class left_operand {
 public:
  left_operand() = default;

  /// Splits floats into their TF32 parts by rounding.
  HEDDLE_DEVICE explicit left_operand(const fragment<Real>& values) {
#pragma unroll
    for (int i = 0; i < 4; ++i) parts_.set(i, values.own_[i % 2 * 2 + i / 2]);
  }

  /// Splits by truncation, which takes two thirds of the instructions and has twice the error in float.
  static HEDDLE_DEVICE left_operand truncated(const fragment<Real>& values) {
    left_operand result;
#pragma unroll
    for (int i = 0; i < 4; ++i) result.parts_.template set<true>(i, values.own_[i % 2 * 2 + i / 2]);
    return result;
  }

 private:
  friend fragment<Real>;

  detail::operand_parts<Real, 4> parts_;
};

/// 8 x 8 values, made ready to be the second factor of any number of products.
///
/// Its rows become the product's columns. All 32 lanes make it together. See fragment for an example.
///
/// @tparam Real float or double.
template <class Real>
class right_operand {
 public:
  right_operand() = default;

  /// Takes its values from `read(row, column)`, as a fragment does.
  template <class Read, class = std::invoke_result_t<Read, int, int>>
  HEDDLE_DEVICE explicit right_operand(const Read& read) {
    const auto pair = read(detail::lane_id() / 4, detail::lane_id() % 4 * 2);
    parts_.set(0, pair[0]);
    parts_.set(1, pair[1]);
  }

 private:
  friend fragment<Real>;

  detail::operand_parts<Real, 2> parts_;
};

}  // namespace warp
}  // namespace heddle
