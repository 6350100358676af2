#pragma once

#include <cmath>

#include <heddle/gaussian_mixture.cuh>

#include "reference/mixture.hpp"
#include "support/cases.cuh"

namespace test {

template <class T>
inline constexpr tolerance mixture_tolerance = std::is_same_v<T, float> ? kernel_bench : tolerance{1e-11, 1e-11};

/// Components that overlap around `origin`, so that they share the points. The factors hold NaN above the diagonal.
inline reference::mixture random_mixture(trial& t, index_t components, index_t dimensions, double origin = 0) {
  const double reach = 1 / std::sqrt(static_cast<double>(dimensions + 1));
  return {t.uniform({components}, 0.1, 1), t.uniform({components, dimensions}, origin - reach, origin + reach),
          tabulate({components, dimensions, dimensions}, [&](index_t at) {
            const index_t row = at / dimensions % dimensions;
            if (at % dimensions > row) return not_a_number;
            return at % dimensions == row ? 1 + t.real(-reach, reach) / 2 : t.real(-reach, reach) * reach;
          })};
}

/// A mixture that a call only reads. Its means and weights may be broadcast, and so may whole factors.
template <class T>
auto read_only(trial& t, const reference::mixture& model) {
  return heddle::gaussian_mixture{t.input<T, 1>("weights", model.weights), t.input<T, 2>("means", model.means),
                                  t.input<T, 3>("factors", model.factors, 1)};
}

template <class T>
auto writable(trial& t, const reference::mixture& model) {
  return heddle::gaussian_mixture{t.in_out<T, 1>("weights", model.weights), t.in_out<T, 2>("means", model.means),
                                  t.in_out<T, 3>("factors", model.factors)};
}

/// The diagonals of [components, dimensions, dimensions].
inline tensor diagonals_of(const tensor& factors) {
  const index_t d = factors.extents[1];
  return tabulate({factors.extents[0], d}, [&](index_t at) { return factors[at * d + at % d]; });
}

/// The same mixture with only the diagonals of its factors.
template <class T>
auto diagonal(trial& t, const reference::mixture& model) {
  return heddle::gaussian_mixture{t.in_out<T, 1>("weights", model.weights), t.in_out<T, 2>("means", model.means),
                                  t.in_out<T, 2>("factors", diagonals_of(model.factors))};
}

/// Diagonal factors become full ones.
template <class Mixture>
reference::mixture given(const trial& t, const Mixture& mixture) {
  const tensor factors = t.given(mixture.factors);
  const index_t d = factors.extents[1];
  const auto spread = [&](index_t at) { return at % d == at / d % d ? factors[at / d] : 0; };
  return {t.given(mixture.weights), t.given(mixture.means),
          factors.extents.size() == 3 ? factors : tabulate({factors.extents[0], d, d}, spread)};
}

/// The sums are of n terms of about 1, which may cancel.
template <class T>
tolerance tolerance_of_sums(index_t n) {
  return {mixture_tolerance<T>.absolute * std::sqrt(static_cast<double>(n)), mixture_tolerance<T>.relative};
}

template <class Mixture>
void check_mixture(const trial& t, const Mixture& mixture, const reference::mixture& expected,
                   const tolerance& allowed) {
  CHECK(t.matches(mixture.weights, expected.weights, allowed));
  CHECK(t.matches(mixture.means, expected.means, allowed));
  CHECK(t.matches(mixture.factors, mixture.factors.rank() == 2 ? diagonals_of(expected.factors) : expected.factors,
                  allowed));
}

}  // namespace test
