#include "reference/attention.hpp"

#include <vector>

#include "reference/sparse.hpp"

namespace test::reference {
namespace {

/// As the manual defines it.
double dropout_factor(const attention_inputs& in, index_t place) {
  std::uint64_t bits = in.seed + static_cast<std::uint64_t>(place + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  bits ^= bits >> 31;
  return static_cast<double>(bits >> 32) < std::floor(in.dropout * 0x1p32) ? 0 : 1 / (1 - in.dropout);
}

struct weighted_edge {
  attention_place at;
  double score, score_error;
  double weight = 0, relative_error = 0;
  double slope = 0, slope_magnitude = 0;  ///< of dy . v, after dropout
};

/// A row's weights share their total, so the errors of the terms that they scale add up, and not their squares.
class term_sums {
 public:
  term_sums(const shape& extents, double roundoff)
      : shared_errors_(extents), last_terms_(extents), sums_(shared_errors_.size()), roundoff_(roundoff) {}

  void add(index_t position, double term, double error) {
    sums_[position].add(term);
    shared_errors_[position] += error;
    // An edge that is repeated is also rounded the same way each time that it is added.
    if (term == last_terms_[position])
      shared_errors_[position] += rounding_error(sums_[position].value(), roundoff_) / 4;
    last_terms_[position] = term;
  }

  [[nodiscard]] tensor result() const {
    tensor all(shared_errors_.extents);
    for (index_t i = 0; i < all.size(); ++i) {
      sums_[i].store(all, i, roundoff_);
      all.errors[i] += shared_errors_[i];
    }
    return all;
  }

 private:
  tensor shared_errors_, last_terms_;
  std::vector<running_sum> sums_;
  double roundoff_;
};

shape per_head(index_t count, const tensor& vectors) {
  shape extents(vectors.extents.begin(), vectors.extents.end() - 1);
  extents[0] = count;
  return extents;
}

class attention_solver {
 public:
  attention_solver(const attention_inputs& in, const tensor& dy, double roundoff)
      : in_(in),
        dy_(dy),
        roundoff_(roundoff),
        heads_(in.v.extents.size() == 3 ? in.v.extents[1] : 1),
        width_(in.v.extents.back()),
        features_(in.p.extents.size() == in.v.extents.size() ? in.p.extents.back() : 1),
        y_(dy.extents, roundoff),
        dp_(in.p.extents, roundoff),
        dq_(in.q.extents, roundoff),
        dv_(in.v.extents, roundoff),
        dbias_(per_head(in.columns.size(), dy), roundoff),
        dweights_({in.p.extents.begin() + 1, in.p.extents.end()}, roundoff),
        logsumexp_(per_head(dy.extents[0], dy)) {}

  attention_results solve() {
    const tensor rows = edge_rows(in_.offsets, in_.columns.size());
    std::vector<std::vector<index_t>> edges(dy_.extents[0]);
    for (index_t edge = 0; edge < rows.size(); ++edge) {
      const bool is_good =
          rows[edge] >= 0 && 0 <= in_.columns[edge] && in_.columns[edge] < static_cast<double>(in_.v.extents[0]);
      if (is_good) edges[static_cast<index_t>(rows[edge])].push_back(edge);
    }
    for (index_t row = 0; row < dy_.extents[0]; ++row) {
      for (index_t head = 0; head < heads_; ++head) solve_row(row, head, weights_of(row, head, edges[row]));
    }
    return {y_.result(), logsumexp_, dp_.result(), dq_.result(), dv_.result(), dbias_.result(), dweights_.result()};
  }

 private:
  [[nodiscard]] index_t position(index_t node, index_t head, index_t width, index_t feature) const {
    return (node * heads_ + head) * width + feature;
  }

  [[nodiscard]] differentiated_term term_at(const attention_place& at) const {
    return in_.term(in_.p[position(at.row, at.head, features_, at.feature)],
                    in_.q[position(at.column, at.head, features_, at.feature)], at);
  }

  /// Leaves out the masked edges, and writes the row's logsumexp.
  std::vector<weighted_edge> weights_of(index_t row, index_t head, const std::vector<index_t>& edges) {
    std::vector<weighted_edge> all;
    double largest = -infinity;
    for (const index_t edge : edges) {
      attention_place at{row, static_cast<index_t>(in_.columns[edge]), edge, head, 0};
      running_sum score;
      for (; at.feature < features_; ++at.feature) score.add(term_at(at).value);
      if (in_.bias.size() > 0) score.add(in_.bias[edge * heads_ + head]);
      if (score.value() == -infinity) continue;
      all.push_back({at, score.value(), score.error(roundoff_) / 4});
      largest = std::fmax(largest, score.value());
    }
    running_sum total;
    for (const weighted_edge& each : all) total.add(std::exp(each.score - largest));
    double shared_error = all.empty() ? 0 : total.error(roundoff_) / total.value();
    for (weighted_edge& each : all) {
      each.weight = std::exp(each.score - largest) / total.value();
      each.relative_error = each.score_error + roundoff_ * (largest - each.score + std::log(total.value())) / 2;
      shared_error += each.weight * each.relative_error;
    }
    for (weighted_edge& each : all) each.relative_error += shared_error;
    logsumexp_[row * heads_ + head] = largest + std::log(total.value());
    logsumexp_.errors[row * heads_ + head] = shared_error;
    return all;
  }

  void solve_row(index_t row, index_t head, std::vector<weighted_edge> all) {
    double mean_slope = 0;
    double mean_error = 0;
    for (weighted_edge& each : all) {
      const double factor = dropout_factor(in_, each.at.edge * heads_ + head);
      for (index_t f = 0; f < width_; ++f) {
        const index_t in_y = position(row, head, width_, f);
        const index_t in_v = position(each.at.column, head, width_, f);
        const double weight = each.weight * factor;
        y_.add(in_y, weight * in_.v[in_v], std::abs(weight * in_.v[in_v]) * each.relative_error);
        dv_.add(in_v, weight * dy_[in_y], std::abs(weight * dy_[in_y]) * each.relative_error);
        each.slope += factor * dy_[in_y] * in_.v[in_v];
        each.slope_magnitude += std::abs(factor * dy_[in_y] * in_.v[in_v]);
      }
      mean_slope += each.weight * each.slope;
      mean_error += each.weight * (each.slope_magnitude * roundoff_ + std::abs(each.slope) * each.relative_error);
    }
    for (const weighted_edge& each : all) {
      const double of_score = each.weight * (each.slope - mean_slope);
      const double error = each.weight * (each.slope_magnitude * roundoff_ + mean_error +
                                          (std::abs(each.slope) + std::abs(mean_slope)) * each.relative_error);
      dbias_.add(each.at.edge * heads_ + head, of_score, error);
      attention_place at = each.at;
      for (at.feature = 0; at.feature < features_; ++at.feature) {
        const differentiated_term term = term_at(at);
        const auto add = [&](term_sums& to, index_t node, double derivative) {
          to.add(position(node, head, features_, at.feature), of_score * derivative, error * std::abs(derivative));
        };
        add(dp_, row, term.by_p);
        add(dq_, at.column, term.by_q);
        add(dweights_, 0, term.by_weight);
      }
    }
  }

  const attention_inputs& in_;
  const tensor& dy_;
  double roundoff_;
  index_t heads_, width_, features_;
  term_sums y_, dp_, dq_, dv_, dbias_, dweights_;
  tensor logsumexp_;
};

}  // namespace

attention_results graph_attention(const attention_inputs& in, const tensor& dy, double roundoff) {
  return attention_solver(in, dy, roundoff).solve();
}

}  // namespace test::reference
