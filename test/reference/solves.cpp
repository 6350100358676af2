#include "reference/solves.hpp"

#include <algorithm>

namespace test::reference {
namespace {

shape batch_of(const tensor& l) { return {l.extents.begin(), l.extents.end() - 2}; }

void substitute(const tensor& l, tensor& x, bool transposed, double roundoff) {
  const index_t order = l.extents.back();
  const index_t columns = x.extents.size() == l.extents.size() ? x.extents.back() : 1;
  for (index_t system = 0; system < product(batch_of(l)) * columns; ++system) {
    const index_t first = system / columns * order;
    const auto at = [&](index_t step) {
      return (first + (transposed ? order - 1 - step : step)) * columns + system % columns;
    };
    const auto entry = [&](index_t step, index_t earlier) {
      return transposed ? l[(first + order - 1 - earlier) * order + order - 1 - step]
                        : l[(first + step) * order + earlier];
    };
    for (index_t step = 0; step < order; ++step) {
      running_sum rest;
      rest.add(x[at(step)], x.errors[at(step)]);
      for (index_t k = 0; k < step; ++k) rest.add(-entry(step, k) * x[at(k)], entry(step, k) * x.errors[at(k)]);
      x[at(step)] = rest.value() / entry(step, step);
      x.errors[at(step)] = rest.error(roundoff) / std::abs(entry(step, step));
    }
  }
}

}  // namespace

tensor solve(const tensor& l, const tensor& b, sweep which, double roundoff) {
  tensor x = b;
  if (which != sweep::backward) substitute(l, x, false, roundoff);
  if (which != sweep::forward) substitute(l, x, true, roundoff);
  return x;
}

tensor inverse(const tensor& l, double roundoff) {
  const index_t order = l.extents.back();
  const tensor identity = tabulate(l.extents, [&](index_t at) { return at / order % order == at % order ? 1 : 0; });
  tensor result = solve(l, identity, sweep::both, roundoff);
  // An implementation may take either entry of a symmetric pair from the other.
  for (index_t at = 0; at < result.size(); ++at) {
    const index_t mirror = at + (at % order - at / order % order) * (order - 1);
    result.errors[at] = std::max(result.errors[at], result.errors[mirror]);
  }
  return result;
}

tensor log_determinant(const tensor& l, double roundoff) {
  const index_t order = l.extents.back();
  tensor y(batch_of(l));
  for (index_t matrix = 0; matrix < y.size(); ++matrix) {
    running_sum sum;
    for (index_t i = 0; i < order; ++i) sum.add(2 * std::log(l[(matrix * order + i) * order + i]));
    sum.store(y, matrix, roundoff);
  }
  return y;
}

tensor factor_gradient(const tensor& l, const tensor& dl) {
  const index_t order = l.extents.back();
  tensor da = tabulate(l.extents, [&](index_t at) { return at % order <= at / order % order ? dl[at] : 0; });
  // Goes back through l(i, j) = (a(i, j) - the sum of l(i, k) l(j, k)) / l(j, j), and the root of that on the diagonal.
  for (index_t row = order > 0 ? l.size() / order - 1 : -1; row >= 0; --row) {
    const index_t i = row % order;
    for (index_t j = i; j >= 0; --j) {
      const index_t own = row * order;
      const index_t other = (row - i + j) * order;
      const double of_rest = da[own + j] /= l[other + j] * (i == j ? 2 : 1);
      if (j < i) da[other + j] -= of_rest * l[own + j];
      for (index_t k = 0; k < j; ++k) {
        da[own + k] -= of_rest * l[other + k];
        da[other + k] -= of_rest * l[own + k];
      }
    }
  }
  return da;
}

solve_gradients solve_gradient(const tensor& l, const tensor& x, const tensor& dx, sweep which) {
  const index_t order = l.extents.back();
  const index_t columns = x.extents.size() == l.extents.size() ? x.extents.back() : 1;
  const sweep reverse = which == sweep::forward ? sweep::backward : sweep::forward;
  const tensor db = solve(l, dx, which == sweep::both ? which : reverse, 0);
  // The gradient of the matrix that x was multiplied by: L, L^T or L L^T.
  const tensor of_matrix = tabulate(l.extents, [&](index_t at) {
    const index_t first = at / order / order * order;
    double sum = 0;
    for (index_t k = 0; k < columns; ++k) sum -= db[at / order * columns + k] * x[(first + at % order) * columns + k];
    return sum;
  });
  const tensor dl = tabulate(l.extents, [&](index_t at) {
    const index_t i = at / order % order;
    const index_t j = at % order;
    const auto entry = [&](const tensor& of, index_t row, index_t column) {
      return of[at + (row - i) * order + column - j];
    };
    if (j > i) return 0.0;
    if (which != sweep::both) return which == sweep::forward ? entry(of_matrix, i, j) : entry(of_matrix, j, i);
    double sum = 0;
    for (index_t k = j; k < order; ++k) sum += (entry(of_matrix, i, k) + entry(of_matrix, k, i)) * entry(l, k, j);
    return sum;
  });
  return {dl, db};
}

}  // namespace test::reference
