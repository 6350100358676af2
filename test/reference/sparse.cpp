#include "reference/sparse.hpp"

#include <algorithm>

#include "reference/primitives.hpp"

namespace test::reference {
namespace {

index_t at(const tensor& indices, index_t position) { return static_cast<index_t>(indices[position]); }
index_t row_size(const tensor& x) { return product({x.extents.begin() + 1, x.extents.end()}); }
bool is_below(double index, index_t count) { return 0 <= index && index < static_cast<double>(count); }

tensor with_rows(const tensor& like, index_t rows, double value = 0) {
  shape extents = like.extents;
  extents[0] = rows;
  return tensor(extents, value);
}

/// Calls visit(row, head, the row's first edge, its scores) for each row and head.
template <class Visit>
void for_each_segment(const tensor& offsets, const tensor& scores, const Visit& visit) {
  const index_t heads = row_size(scores);
  const tensor degrees = histogram(edge_rows(offsets, scores.extents[0]), offsets.size() - 1);
  for (index_t row = 0; row < degrees.size(); ++row) {
    const index_t first = at(offsets, row);
    for (index_t head = 0; head < heads; ++head) {
      const auto score = [&](index_t k) { return scores[(first + k) * heads + head]; };
      visit(row, head, first, tabulate({at(degrees, row)}, score));
    }
  }
}

}  // namespace

tensor edge_rows(const tensor& offsets, index_t edges) {
  tensor rows({edges}, -1);
  for (index_t row = 0; row + 1 < offsets.size(); ++row) {
    if (at(offsets, row) < 0 || at(offsets, row + 1) > edges) continue;
    for (index_t edge = at(offsets, row); edge < at(offsets, row + 1); ++edge) rows[edge] = static_cast<double>(row);
  }
  return rows;
}

tensor histogram(const tensor& numbers, index_t count) {
  tensor counts(shape{count});
  for (const double number : numbers.values) {
    if (is_below(number, count)) ++counts[static_cast<index_t>(number)];
  }
  return counts;
}

extremes row_extremes(const tensor& offsets, const tensor& columns, const tensor& x, double sign) {
  const index_t width = row_size(x);
  const tensor rows = edge_rows(offsets, columns.size());
  extremes best{with_rows(x, offsets.size() - 1), with_rows(x, offsets.size() - 1, -1)};
  for (index_t edge = 0; edge < rows.size(); ++edge) {
    for (index_t k = 0; k < width && rows[edge] >= 0; ++k) {
      const double term = is_below(columns[edge], x.extents[0]) ? x[at(columns, edge) * width + k] : 0;
      const index_t place = at(rows, edge) * width + k;
      if (best.edges[place] >= 0 && (std::isnan(best.values[place]) || sign * term <= sign * best.values[place])) {
        continue;
      }
      best.values[place] = term;
      best.edges[place] = static_cast<double>(edge);
    }
  }
  return best;
}

tensor scatter(const tensor& to, const tensor& from, const tensor& weights, const tensor& x, index_t rows,
               double roundoff) {
  const index_t width = row_size(x);
  tensor y = with_rows(x, rows);
  std::vector<running_sum> sums(y.size());
  for (index_t edge = 0; edge < to.size(); ++edge) {
    for (index_t k = 0; k < width && to[edge] >= 0 && from[edge] >= 0; ++k) {
      const index_t weight = edge * row_size(weights) + k / x.extents.back();
      const double value = x[at(from, edge) * width + k];
      sums[at(to, edge) * width + k].add(weights[weight] * value, weights.errors[weight] * value);
    }
  }
  for (index_t position = 0; position < y.size(); ++position) sums[position].store(y, position, roundoff);
  return y;
}

tensor sddmm(const tensor& offsets, const tensor& columns, const tensor& p, const tensor& q, tensor y,
             const score_term& term, double roundoff) {
  const index_t heads = row_size(y);
  const index_t features = p.extents.back();
  const tensor rows = edge_rows(offsets, columns.size());
  for (index_t position = 0; position < y.size(); ++position) {
    const index_t edge = position / heads;
    const index_t head = position % heads;
    if (rows[edge] < 0) continue;
    running_sum sum;
    for (index_t k = 0; k < features && is_below(columns[edge], q.extents[0]); ++k) {
      sum.add(term(p[(at(rows, edge) * heads + head) * features + k],
                   q[(at(columns, edge) * heads + head) * features + k], head, k));
    }
    sum.store(y, position, roundoff);
  }
  return y;
}

tensor edge_softmax(const tensor& offsets, const tensor& scores, tensor y, double roundoff) {
  const index_t heads = row_size(scores);
  for_each_segment(offsets, scores, [&](index_t /*row*/, index_t head, index_t first, const tensor& own) {
    double largest = -infinity;
    for (const double score : own.values) largest = std::fmax(largest, score);
    const double shift = largest == -infinity ? 0 : largest;
    running_sum sum;
    for (const double score : own.values) sum.add(std::exp(score - shift));
    for (index_t k = 0; k < own.size(); ++k) {
      const index_t place = (first + k) * heads + head;
      y[place] = sum.value() == 0 ? 0 : std::exp(own[k] - shift) / sum.value();
      // Rounding an exponent leaves a relative error as large as the exponent's absolute one.
      const double of_exponent = scores.errors[place] + roundoff * (shift - own[k]);
      y.errors[place] = y[place] > 0 ? y[place] * (of_exponent + sum.error(roundoff) / sum.value()) : 0;
    }
  });
  return y;
}

tensor edge_softmax_backward(const tensor& offsets, const tensor& y, const tensor& dy, tensor dscores,
                             double roundoff) {
  const index_t heads = row_size(y);
  for_each_segment(offsets, y, [&](index_t /*row*/, index_t head, index_t first, const tensor& own) {
    running_sum mean;
    for (index_t k = 0; k < own.size(); ++k) mean.add(own[k] * dy[(first + k) * heads + head]);
    for (index_t k = 0; k < own.size(); ++k) {
      const index_t place = (first + k) * heads + head;
      dscores[place] = own[k] * (dy[place] - mean.value());
      dscores.errors[place] = std::abs(own[k]) * mean.error(roundoff) + rounding_error(dscores[place], roundoff);
    }
  });
  return dscores;
}

tensor edge_logsumexp(const tensor& offsets, const tensor& scores, double roundoff) {
  tensor y = with_rows(scores, offsets.size() - 1);
  const index_t heads = row_size(scores);
  for_each_segment(offsets, scores, [&](index_t row, index_t head, index_t /*first*/, const tensor& own) {
    const tensor total = logsumexp(own, 0, roundoff);
    y[row * heads + head] = total[0];
    y.errors[row * heads + head] = total.errors[0];
  });
  return y;
}

sorted_edges coo_to_csr(const tensor& rows, const tensor& columns, index_t row_count) {
  std::vector<std::vector<index_t>> buckets(row_count + 1);
  for (index_t edge = 0; edge < rows.size(); ++edge) {
    buckets[is_below(rows[edge], row_count) ? at(rows, edge) : row_count].push_back(edge);
  }
  sorted_edges result{tensor(shape{row_count + 1}), tensor(rows.extents), tensor(rows.extents)};
  index_t next = 0;
  for (index_t row = 0; row <= row_count; ++row) {
    result.offsets[row] = static_cast<double>(next);
    for (const index_t edge : buckets[row]) {
      result.columns[next] = row < row_count ? columns[edge] : -1;
      result.order[next++] = static_cast<double>(edge);
    }
  }
  return result;
}

}  // namespace test::reference
