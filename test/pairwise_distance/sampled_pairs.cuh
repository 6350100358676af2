#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "pairwise_distance/problem.cuh"

// Checks of the three forward calls on a sample of the rows, for problems whose whole reference would be slow. The
// other rows are only checked to have been written, with nothing around them.

namespace test {

/// The share of a distance's scale that its error may reach, for points of type T.
template <class T>
inline constexpr double promised_error = std::is_same_v<T, double> ? 1e-12 : 1e-5;

/// A metric's reference, and the scale that its error is promised against.
struct promise {
  enum class scale : std::uint8_t { result, one, lengths };

  promise(heddle::euclidean /*metric*/) : distance(reference::euclidean) {}
  promise(heddle::squared_euclidean /*metric*/) : distance(reference::squared_euclidean) {}
  promise(heddle::manhattan /*metric*/) : distance(reference::minkowski(1)) {}
  promise(heddle::chebyshev /*metric*/) : distance(reference::chebyshev) {}
  promise(heddle::cosine /*metric*/) : distance(reference::cosine), against(scale::one) {}
  promise(heddle::inner_product /*metric*/) : distance(reference::inner_product), against(scale::lengths) {}

  reference::distance_function distance;
  scale against = scale::result;
};

/// How a row's terms are expected to combine.
enum class folding : std::uint8_t { sum, mean, softmax_mean };

/// Functions of (b, i, j, distance), and of (b, i, column, value).
using row_function = std::function<double(index_t, index_t, index_t, double)>;

inline double unchanged(index_t /*b*/, index_t /*i*/, index_t /*j*/, double value) { return value; }

/// The distances from some points of p to all of q. Rows are numbered through the whole batch.
class sampled_pairs {
 public:
  /// With no `rows`, it takes as many as a fixed amount of work allows.
  template <class View>
  sampled_pairs(trial& t, const View& p, const View& q, const promise& kind, pair_test keeps = any_pair,
                shape rows = {})
      : t_(&t),
        n_(p.extent(View::rank() - 2)),
        m_(q.extent(View::rank() - 2)),
        keeps_(std::move(keeps)),
        rows_(std::move(rows)),
        candidates_(points_of(t.given(q))) {
    work_out(t.given(p), kind);
  }

  /// Each distance is within `error` of its scale, and one unit in the last place of d's type.
  template <class View>
  [[nodiscard]] verdict distances_match(const View& d, double error) const {
    using Out = typename View::value_type;
    const double most = std::is_same_v<Out, half> ? 65504 : std::numeric_limits<wide<Out>>::max();
    tensor expected = t_->result(d);
    for (index_t at = 0; at < all_.size(); ++at) {
      const index_t to = rows_[at / m_] * m_ + at % m_;
      const bool may_overflow = std::abs(all_[at]) + error * all_.errors[at] > most;
      if (may_overflow && expected[to] == std::copysign(infinity, all_[at])) continue;
      expected[to] = all_[at];
      expected.errors[to] = all_.errors[at];
    }
    return t_->matches(d, expected, {element_of<Out>().underflow, 2 * roundoff<Out>, error});
  }

  /// The distances are the least, or for a `sign` of -1 the greatest, and each is that of the point that it names. They
  /// come in order, with ties to the lower index, and copies of a point tie.
  template <class Distances, class Indices>
  [[nodiscard]] verdict neighbors_match(const Distances& near, const Indices& which, double sign = 1) const {
    using Out = typename Distances::value_type;
    const index_t count = near.extent(Distances::rank() - 1);
    const tensor ranked = signed_distances(sign, std::numeric_limits<Out>::max());
    const reference::neighbors best = reference::nearest(ranked, count);
    const tensor got = t_->result(near);
    const tensor found = t_->result(which);
    tensor least = got;
    tensor named = got;
    for (index_t at = 0; at < best.distances.size(); ++at) {
      const index_t to = rows_[at / count] * count + at % count;
      const index_t row = at / count * m_;
      const auto j = static_cast<index_t>(found[to]);
      const auto right = static_cast<index_t>(best.indices[at]);
      if (j < -1 || j >= m_ || (j < 0) != (right < 0)) return wrong_index(found, to, "must not be there");
      least[to] = sign * best.distances[at];
      named[to] = j < 0 ? sign * infinity : sign * ranked[row + j];
      if (j < 0) continue;
      named.errors[to] = all_.errors[row + j];
      least.errors[to] = std::max(all_.errors[row + j], all_.errors[row + right]);
      if (at % count > 0 && std::pair(sign * got[to - 1], found[to - 1]) >= std::pair(sign * got[to], found[to])) {
        return wrong_index(found, to, "is out of order");
      }
    }
    const tolerance allowed{element_of<Out>().underflow, 0, promised_error<Out>};
    return {t_->matches(near, least, allowed).faults + compare(got, named, allowed).faults +
            t_->matches(which, found, exactly).faults + copies_tie(got, found).faults};
  }

  /// The indices are the reference's own, as they must be where every distance is exact.
  template <class Indices>
  [[nodiscard]] verdict indices_match(const Indices& which, double sign = 1) const {
    const index_t count = which.extent(Indices::rank() - 1);
    const tensor right = reference::nearest(signed_distances(sign, infinity), count).indices;
    tensor expected = t_->result(which);
    for (index_t at = 0; at < right.size(); ++at) expected[rows_[at / count] * count + at % count] = right[at];
    return t_->matches(which, expected, exactly);
  }

  /// y folds `term` times the rows of v, [..., m, c], and then passes through `finish`. Neither function may magnify an
  /// error more than twofold.
  template <class View>
  [[nodiscard]] verdict products_match(const View& y, const row_function& term, const tensor& v, folding fold,
                                       double error, const row_function& finish = unchanged) const {
    const index_t columns = v.extents.back();
    tensor expected = t_->result(y);
    for (std::size_t sample = 0; sample < rows_.size(); ++sample) {
      const index_t b = rows_[sample] / n_;
      const std::vector<weight> weights = weights_of(static_cast<index_t>(sample), term, fold);
      for (index_t column = 0; column < columns; ++column) {
        const index_t to = rows_[sample] * columns + column;
        double sum = 0;
        double scale = 0;
        for (const weight& each : weights) {
          sum += each.value * v[(b * m_ + each.j) * columns + column];
          scale += each.scale * std::abs(v[(b * m_ + each.j) * columns + column]);
        }
        expected[to] = finish(b, rows_[sample] % n_, column, sum);
        expected.errors[to] = scale;
      }
    }
    using Out = typename View::value_type;
    return t_->matches(y, expected, {element_of<Out>().underflow, 2 * roundoff<Out>, error});
  }

  /// The same without values.
  template <class View>
  [[nodiscard]] verdict sums_match(const View& y, const row_function& term, folding fold, double error,
                                   const row_function& finish = unchanged) const {
    return products_match(y, term, tensor({static_cast<index_t>(candidates_.size()), 1}, 1), fold, error, finish);
  }

 private:
  struct weight {
    index_t j;
    double value;
    double scale;  ///< of its error
  };

  static std::vector<reference::point> points_of(const tensor& all) {
    const index_t dimensions = all.extents.back();
    std::vector<reference::point> points(product(with_last(all.extents, 1)));
    auto next = all.values.begin();
    for (reference::point& each : points) {
      each.assign(next, next + dimensions);
      next += dimensions;
    }
    return points;
  }

  static verdict wrong_index(const tensor& found, index_t at, const std::string& fault) {
    return {"index " + std::to_string(static_cast<index_t>(found[at])) + " at " +
            to_string(coordinates(found.extents, at)) + " " + fault + "\n"};
  }

  /// Random rows, and those where the clouds put their special points.
  void choose_rows(index_t count, index_t dimensions) {
    const index_t affordable = 20'000'000 / (std::max<index_t>(m_, 1) * (dimensions + 16));
    if (count <= affordable + 5) {
      rows_.resize(count);
      std::iota(rows_.begin(), rows_.end(), 0);
      return;
    }
    rows_ = {0, 1, 2, count / 2, count - 1};
    for (index_t drawn = 0; drawn < affordable; ++drawn) rows_.push_back(t_->integer(0, count - 1));
    std::sort(rows_.begin(), rows_.end());
    rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
  }

  void work_out(const tensor& p, const promise& kind) {
    const std::vector<reference::point> queries = points_of(p);
    if (rows_.empty()) choose_rows(static_cast<index_t>(queries.size()), p.extents.back());
    const auto length = [](const reference::point& x) { return std::sqrt(reference::inner_product(x, x)); };
    std::vector<double> lengths(candidates_.size());
    std::transform(candidates_.begin(), candidates_.end(), lengths.begin(), length);
    all_ = tensor({static_cast<index_t>(rows_.size()), m_}, not_a_number);
    index_t at = 0;
    for (const index_t row : rows_) {
      const double own_length = length(queries[row]);
      for (index_t j = 0; j < m_; ++j, ++at) {
        if (!keeps_(row / n_, row % n_, j)) continue;
        const index_t other = row / n_ * m_ + j;
        all_[at] = kind.distance(queries[row], candidates_[other]);
        all_.errors[at] = std::array{all_[at], 1.0, own_length * lengths[other]}[static_cast<int>(kind.against)];
      }
    }
  }

  /// Those past `most` overflow.
  [[nodiscard]] tensor signed_distances(double sign, double most) const {
    return tabulate(all_.extents,
                    [&](index_t at) { return sign * all_[at] * (std::abs(all_[at]) > most ? infinity : 1); });
  }

  /// Before each neighbour comes its last earlier copy that counts, at the same distance.
  [[nodiscard]] verdict copies_tie(const tensor& got, const tensor& found) const {
    const shape earlier = earlier_copies();
    const index_t count = got.extents.back();
    for (const index_t row : rows_) {
      const auto first = found.values.begin() + row * count;
      for (index_t place = 0; place < count && first[place] >= 0; ++place) {
        auto copy = static_cast<index_t>(first[place]);
        do {
          copy = earlier[row / n_ * m_ + copy];
        } while (copy >= 0 && !keeps_(row / n_, row % n_, copy));
        if (copy < 0) continue;
        const index_t before = std::find(first, first + place, static_cast<double>(copy)) - first;
        if (before == place || got[row * count + before] != got[row * count + place]) {
          return wrong_index(found, row * count + place, "does not tie with its copy " + std::to_string(copy));
        }
      }
    }
    return {};
  }

  /// For each point of q, the last one before it in its set that is equal to it, or -1.
  [[nodiscard]] shape earlier_copies() const {
    shape earlier(candidates_.size(), -1);
    std::map<reference::point, index_t> last;
    for (index_t at = 0; at < static_cast<index_t>(earlier.size()); ++at) {
      const reference::point& each = candidates_[at];
      if (at % m_ == 0) last.clear();
      if (std::any_of(each.begin(), each.end(), [](double x) { return std::isnan(x); })) continue;
      earlier[at] = std::exchange(last.try_emplace(each, -1).first->second, at % m_);
    }
    return earlier;
  }

  /// What each pair that counts multiplies its row of values by.
  [[nodiscard]] std::vector<weight> weights_of(index_t sample, const row_function& term, folding fold) const {
    const index_t b = rows_[sample] / n_;
    const index_t i = rows_[sample] % n_;
    std::vector<weight> weights;
    for (index_t j = 0; j < m_; ++j) {
      if (!keeps_(b, i, j)) continue;
      const double value = term(b, i, j, all_[sample * m_ + j]);
      if (fold == folding::softmax_mean && value == -infinity) continue;
      weights.push_back({j, value, std::abs(value) + 2 * all_.errors[sample * m_ + j]});
    }
    double total = fold == folding::mean ? static_cast<double>(weights.size()) : 1;
    if (fold == folding::softmax_mean) {
      double peak = -infinity;
      for (const weight& each : weights) peak = std::max(peak, each.value);
      total = 0;
      for (weight& each : weights) {
        total += each.value = std::exp(each.value - peak);
        each.scale = each.value * (1 + each.scale);
      }
    }
    for (weight& each : weights) each = {each.j, each.value / total, each.scale / total};
    return weights;
  }

  trial* t_;
  index_t n_;
  index_t m_;
  pair_test keeps_;
  shape rows_;
  std::vector<reference::point> candidates_;
  tensor all_;  ///< [rows, m], with NaN for a pair that does not count, and each error's scale
};

/// Calls pairwise_distance on sets of rank 3, whose error may be `error` of each distance's scale.
template <class Out, class Executor, class Sets, class Metric, class... Options>
void check_sampled_distances(const Executor& on, trial& t, const Sets& sets, double error, const Metric& kind,
                             const Options&... options) {
  const auto d = t.output<Out, 3>("d", {sets.p.extent(0), sets.p.extent(1), sets.q.extent(1)});
  heddle::pairwise_distance(on, sets.p, sets.q, d, kind, options...);
  CHECK(sampled_pairs(t, sets.p, sets.q, kind).distances_match(d, error));
}

/// Calls pairwise_reduce likewise, for the sum of each row's Euclidean distances.
template <class Executor, class Sets, class... Options>
void check_sampled_sums(const Executor& on, trial& t, const Sets& sets, double error, const Options&... options) {
  const auto y = t.output<float, 2>("y", {sets.p.extent(0), sets.p.extent(1)});
  heddle::pairwise_reduce(on, sets.p, sets.q, distance_itself{}, y, options...);
  // sums_match allows for three times a distance's error, which this term does not need.
  CHECK(sampled_pairs(t, sets.p, sets.q, heddle::euclidean{}).sums_match(y, unchanged, folding::sum, error / 2));
}

/// Whether the distances of a search are exact, so that its indices are known.
enum class ties : std::uint8_t { may_round, are_exact };

/// Calls nearest_neighbors likewise, for each of the counts. `sign` is -1 for `largest`.
template <class Out = float, class Index = int, class Executor, class Sets, class... Options>
void check_sampled_neighbors(const Executor& on, trial& t, const Sets& sets, const sampled_pairs& pairs,
                             const shape& counts, ties kind, double sign, const Options&... options) {
  for (const index_t count : counts) {
    CAPTURE(count, sign);
    const auto near = t.output<Out, 3>("distances", {sets.p.extent(0), sets.p.extent(1), count});
    const auto which = t.output<Index, 3>("indices", {sets.p.extent(0), sets.p.extent(1), count});
    heddle::nearest_neighbors(on, sets.p, sets.q, near, which, options...);
    CHECK(pairs.neighbors_match(near, which, sign));
    if (kind == ties::are_exact) CHECK(pairs.indices_match(which, sign));
  }
}

/// Calls each of the three, with no options.
template <class Executor, class Sets>
void check_three_calls(const Executor& on, trial& t, const Sets& sets, const shape& counts) {
  check_sampled_distances<float>(on, t, sets, promised_error<float>, heddle::euclidean{});
  check_sampled_sums(on, t, sets, promised_error<float>);
  check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}}, counts, ties::may_round, 1);
}

/// A term that tells its indices apart. With `masks`, it is -infinity for all of row 2, and for the first 300 columns
/// of row 3.
struct falling_term {
  float offset = 0;
  bool masks = false;

  template <class Real>
  __host__ __device__ Real operator()(index_t b, index_t i, index_t j, Real distance) const {
    if (masks && (i == 2 || (i == 3 && j < 300))) return static_cast<Real>(-infinity);
    return offset + static_cast<Real>((b + i + 2 * j) % 5) - 2 * distance;
  }
};

/// An epilogue of pairwise_reduce that tells its indices apart, and counts its calls in a view of y's shape.
template <std::size_t Rank>
struct counted_shift {
  output_view<int, Rank> calls;

  static double expected(index_t b, index_t i, index_t column, double value) {
    return value / 2 + static_cast<double>((b + i + column) % 7);
  }

  template <std::size_t Own = Rank, std::enable_if_t<Own == 1, int> = 0>
  __host__ __device__ float operator()(index_t i, float value) const {
    ++calls(i);
    return value / 2 + static_cast<float>(i % 7);
  }

  template <std::size_t Own = Rank, std::enable_if_t<Own == 2, int> = 0>
  __host__ __device__ float operator()(index_t first, index_t second, float value) const {
    ++calls(first, second);
    return value / 2 + static_cast<float>((first + second) % 7);
  }

  template <std::size_t Own = Rank, std::enable_if_t<Own == 3, int> = 0>
  __host__ __device__ float operator()(index_t b, index_t i, index_t column, float value) const {
    ++calls(b, i, column);
    return value / 2 + static_cast<float>((b + i + column) % 7);
  }
};

}  // namespace test
