#include "pairwise_distance/clouds.cuh"
#include "pairwise_distance/sampled_pairs.cuh"

// The option `segments`.

namespace test {
namespace {

/// A ragged batch: the offsets of its sets, and the rows and dimensions of the whole arrays.
struct ragged_shape {
  shape p_offsets, q_offsets;
  index_t n, m, dimensions;
};

/// Sets of up to `most` points, some of them empty, with rows in no set at both ends.
ragged_shape random_sets(index_t sets, index_t most, index_t dimensions, bool same_in_q) {
  random_source random(sets);
  const auto draw = [&](index_t first) {
    shape offsets{first};
    for (index_t set = 0; set < sets; ++set) offsets.push_back(offsets.back() + random.integer(0, most));
    return offsets;
  };
  const shape of_p = draw(3);
  const shape of_q = same_in_q ? of_p : draw(1);
  return {of_p, of_q, of_p.back() + 2, of_q.back() + 2, dimensions};
}

template <class Executor>
std::vector<ragged_shape> ragged_shapes() {
  std::vector<ragged_shape> all{{{0}, {0}, 5, 6, 3},                                     // no set
                                {{0, 70}, {0, 300}, 70, 300, 3},                         // one
                                {{0, 0, 4, 9, 9, 12}, {0, 3, 3, 8, 10, 10}, 12, 10, 2},  // empty ones
                                {{0, 5}, {0, 0}, 5, 0, 3},                               // no candidates
                                {{0, 5, 305, 334}, {0, 5, 305, 334}, 334, 334, 3},       // one large among small
                                {{0, 2, 5}, {0, 6000, 6007}, 5, 6007, 9},                // few rows of many columns
                                random_sets(1500, 12, 3, true),
                                random_sets(30, 90, 40, false)};
  if (is_gpu<Executor>) all.push_back({{0, 403, 410, 900}, {2, 900, 1700, 2500}, 901, 2500, 128});
  return all;
}

/// Small integers, so that distances are exact. With equal offsets, q is a copy of p.
template <class Offset>
struct ragged_sets {
  ragged_sets(trial& t, const ragged_shape& sizes)
      : p(t.input<float, 2>("p", t.integers({sizes.n, sizes.dimensions}, -4, 4))),
        q(t.input<float, 2>("q", sizes.p_offsets == sizes.q_offsets && sizes.n == sizes.m
                                     ? t.given(p)
                                     : t.integers({sizes.m, sizes.dimensions}, -4, 4))),
        p_offsets(t.input<Offset, 1>("p_offsets", list({sizes.p_offsets.begin(), sizes.p_offsets.end()}), 0)),
        q_offsets(t.input<Offset, 1>("q_offsets", list({sizes.q_offsets.begin(), sizes.q_offsets.end()}), 0)) {}

  [[nodiscard]] auto option() const { return heddle::segments{p_offsets, q_offsets}; }

  input_view<float, 2> p, q;
  input_view<Offset, 1> p_offsets, q_offsets;
};

/// The pairs that lie in one set, and that `keeps` keeps.
pair_test within_sets(const ragged_shape& sizes, const pair_test& keeps = any_pair) {
  std::vector<std::pair<index_t, index_t>> columns(sizes.n);
  for (std::size_t set = 0; set + 1 < sizes.p_offsets.size(); ++set) {
    std::fill(columns.begin() + sizes.p_offsets[set], columns.begin() + sizes.p_offsets[set + 1],
              std::pair(sizes.q_offsets[set], sizes.q_offsets[set + 1]));
  }
  return
      [=](index_t b, index_t i, index_t j) { return j >= columns[i].first && j < columns[i].second && keeps(b, i, j); };
}

// These two adapt functions of (b, i, j) to views with no leading axes.
struct ragged_pattern {
  in_pattern pattern;

  __host__ __device__ bool operator()(index_t i, index_t j) const { return pattern(0, i, j); }
};

struct ragged_term {
  __host__ __device__ float operator()(index_t i, index_t j, float distance) const {
    return falling_term{}(0, i, j, distance);
  }
};

}  // namespace

HEDDLE_TEST("nearest_neighbors searches each segment alone", "[nearest_neighbors]") {
  for (const ragged_shape& sizes : ragged_shapes<Executor>()) {
    trial t(on, storage::mixed);
    const ragged_sets<int> sets(t, sizes);
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sizes, not_self));
    for (const index_t count : {1, 8, 40}) {
      const auto near = t.output<float, 2>("distances", {sizes.n, count});
      const auto which = t.output<int, 2>("indices", {sizes.n, count});
      heddle::nearest_neighbors(on, sets.p, sets.q, near, which, sets.option(), heddle::exclude_self);
      CHECK(pairs.neighbors_match(near, which));
      if (sizes.dimensions < 16) CHECK(pairs.indices_match(which));
    }
  }
}

HEDDLE_TEST("segments take 64-bit offsets, where and largest", "[nearest_neighbors]") {
  for (const ragged_shape& sizes : ragged_shapes<Executor>()) {
    trial t(on);
    const ragged_sets<index_t> sets(t, sizes);
    const in_pattern pattern{sizes.n, sizes.m};
    const auto near = t.output<float, 2>("distances", {sizes.n, 5});
    const auto which = t.output<int, 2>("indices", {sizes.n, 5});
    heddle::nearest_neighbors(on, sets.p, sets.q, near, which, sets.option(), heddle::where{ragged_pattern{pattern}},
                              heddle::largest);
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sizes, pattern));
    CHECK(pairs.neighbors_match(near, which, -1));
    if (sizes.dimensions < 16) CHECK(pairs.indices_match(which, -1));
  }
}

HEDDLE_TEST("pairwise_reduce reduces each segment alone", "[pairwise_reduce]") {
  for (const ragged_shape& sizes : ragged_shapes<Executor>()) {
    trial t(on, storage::mixed);
    const ragged_sets<int> sets(t, sizes);
    const auto y = t.output<float, 1>("y", {sizes.n});
    heddle::pairwise_reduce(on, sets.p, sets.q, ragged_term{}, y, sets.option());
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sizes));
    CHECK(pairs.sums_match(y, falling_term{}, folding::sum, promised_error<float>));

    const counted_shift<1> epilogue{t.in_out<int, 1>("calls", tensor({sizes.n}))};
    const auto means = t.output<float, 1>("means", {sizes.n});
    heddle::pairwise_reduce(on, sets.p, sets.q, ragged_term{}, means, sets.option(), heddle::exclude_self,
                            heddle::reduce{heddle::mean{}}, heddle::epilogue{epilogue});
    const sampled_pairs others(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sizes, not_self));
    CHECK(others.sums_match(means, falling_term{}, folding::mean, promised_error<float>, counted_shift<1>::expected));
    CHECK(t.matches(epilogue.calls, tensor({sizes.n}, 1), exactly));
  }
}

HEDDLE_TEST("pairwise_reduce weighs the values of each segment alone", "[pairwise_reduce]") {
  for (const ragged_shape& sizes : ragged_shapes<Executor>()) {
    trial t(on, storage::mixed);
    const ragged_sets<int> sets(t, sizes);
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sizes));
    for (const index_t columns : {3, 19}) {
      const auto v = t.input<float, 2>("v", t.uniform({sizes.m, columns}));
      const auto y = t.output<float, 2>("y", {sizes.n, columns});
      const counted_shift<2> epilogue{t.in_out<int, 2>("calls", tensor({sizes.n, columns}))};
      heddle::pairwise_reduce(on, sets.p, sets.q, ragged_term{}, y, sets.option(), heddle::values{v},
                              heddle::reduce{heddle::softmax_mean{}}, heddle::epilogue{epilogue});
      CHECK(pairs.products_match(y, falling_term{}, t.given(v), folding::softmax_mean, promised_error<float>,
                                 counted_shift<2>::expected));
      CHECK(t.matches(epilogue.calls, tensor({sizes.n, columns}, 1), exactly));
    }
  }
}

HEDDLE_TEST("broken offsets are bad data, and spoil only their own sets", "[nearest_neighbors][pairwise_reduce]") {
  const ragged_shape sound{{0, 10, 20, 30, 40}, {0, 10, 20, 30, 40}, 40, 40, 3};
  // None of these touches the set of rows 10 to 20.
  const shape faults[] = {
      {0, 10, 20, 30, 25}, {0, 10, 20, 35, 30}, {0, 10, 20, 30, 41}, {-5, 10, 20, 30, 40}, {0, 10, 20, 1 << 30, 40}};
  for (const shape& fault : faults) {
    for (const bool is_in_q : {false, true}) {
      CAPTURE(fault, is_in_q);
      ragged_shape sizes = sound;
      (is_in_q ? sizes.q_offsets : sizes.p_offsets) = fault;
      trial t(on);
      const ragged_sets<int> sets(t, sizes);
      const shape intact{10, 15, 19};

      const auto near = t.output<float, 2>("distances", {40, 4});
      const auto which = t.output<int, 2>("indices", {40, 4});
      const auto search = [&] {
        heddle::nearest_neighbors(on, sets.p, sets.q, near, which, sets.option(), heddle::exclude_self);
      };
      CHECK(reports_bad_data(on, search, {"heddle::nearest_neighbors: ", "offsets"}));
      const sampled_pairs others(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sound, not_self), intact);
      CHECK(others.neighbors_match(near, which));

      const auto y = t.output<float, 1>("y", {40});
      const auto add_up = [&] { heddle::pairwise_reduce(on, sets.p, sets.q, ragged_term{}, y, sets.option()); };
      CHECK(reports_bad_data(on, add_up, {"heddle::pairwise_reduce: ", "offsets"}));
      const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, within_sets(sound), intact);
      CHECK(pairs.sums_match(y, falling_term{}, folding::sum, promised_error<float>));
    }
  }
}

HEDDLE_TEST("segments must have as many sets in q as in p", "[nearest_neighbors][pairwise_reduce][errors]") {
  trial t(on);
  const ragged_sets<int> sets(t, {{0, 4, 9}, {0, 2, 5, 8}, 9, 8, 3});
  const auto near = t.output<float, 2>("distances", {9, 2});
  const auto which = t.output<int, 2>("indices", {9, 2});
  const auto y = t.output<float, 1>("y", {9});
  CHECK(t.refuses(
      [&] { heddle::nearest_neighbors(on, sets.p, sets.q, near, which, sets.option(), heddle::exclude_self); },
      {"heddle::nearest_neighbors: ", "q_offsets"}));
  CHECK(t.refuses([&] { heddle::pairwise_reduce(on, sets.p, sets.q, ragged_term{}, y, sets.option()); },
                  {"heddle::pairwise_reduce: ", "q_offsets"}));
}

}  // namespace test
