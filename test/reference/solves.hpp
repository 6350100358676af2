#pragma once

#include <cstdint>

#include "reference/rounding.hpp"

// `l` is [..., n, n], and only its lower triangle is read. The errors hold for well-conditioned factors only.
namespace test::reference {

enum class sweep : std::uint8_t { forward, backward, both };

/// Solves L x = b, L^T x = b or L L^T x = b, where b is [..., n, k] or [..., n].
tensor solve(const tensor& l, const tensor& b, sweep which, double roundoff);

/// Of L L^T.
tensor inverse(const tensor& l, double roundoff);

/// Of L L^T.
tensor log_determinant(const tensor& l, double roundoff);

/// The gradient of the lower triangle that was factored. The gradients carry no errors.
tensor factor_gradient(const tensor& l, const tensor& dl);

struct solve_gradients {
  tensor dl, db;
};

/// For the solve whose result was x.
solve_gradients solve_gradient(const tensor& l, const tensor& x, const tensor& dx, sweep which);

}  // namespace test::reference
