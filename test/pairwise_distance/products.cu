#include "pairwise_distance/clouds.cuh"
#include "pairwise_distance/methods.cuh"
#include "pairwise_distance/sampled_pairs.cuh"
#include "support/promises.cuh"

// Problems that are large enough for tensor cores, on points that make their pairs cancel.

namespace test {
namespace {

/// {batch, n, m, k}. The CPU has one path, so a small problem serves it.
template <class Executor>
shape product_size() {
  return is_gpu<Executor> ? shape{1, 1203, 1709, 128} : shape{2, 31, 60, 40};
}

/// Few dimensions, an odd number of them in a batch, and so many that the depth is split.
const std::vector<shape> other_product_sizes{{1, 3501, 3584, 31}, {2, 1120, 1201, 131}, {1, 400, 403, 5000}};

/// Passes the distance on, as an epilogue or a term, and counts each pair's calls.
struct counted_distance {
  output_view<int, 3> calls;

  __host__ __device__ float operator()(index_t b, index_t i, index_t j, float distance) const {
    ++calls(b, i, j);
    return distance;
  }
};

template <class T, class Out, class Executor, class... Metrics>
void check_all_clouds(const Executor& on, const Metrics&... kinds) {
  for (const cloud kind : all_clouds) {
    trial t(on, storage_for(kind, sizeof(T)));
    const point_sets<T> sets(t, product_size<Executor>(), kind);
    (check_sampled_distances<Out>(on, t, sets, promised_error<T>, kinds), ...);
  }
}

scenario product_scenario(cloud kind, const shape& sizes) {
  return {scratch::unspecified, [=](trial& t) {
            const point_sets<float> sets(t, sizes, kind);
            const auto d = t.output<float, 3>("d", {sizes[0], sizes[1], sizes[2]});
            const auto y = t.output<float, 2>("y", {sizes[0], sizes[1]});
            const auto near = t.output<float, 3>("distances", {sizes[0], sizes[1], 3});
            const auto which = t.output<int, 3>("indices", {sizes[0], sizes[1], 3});
            return [=](const auto& on, const relocation& at) {
              heddle::pairwise_distance(on, at(sets.p), at(sets.q), at(d));
              heddle::pairwise_reduce(on, at(sets.p), at(sets.q), distance_itself{}, at(y));
              heddle::nearest_neighbors(on, at(sets.p), at(sets.q), at(near), at(which));
            };
          }};
}

struct refusing_allocator {
  static void* allocate(std::size_t /*bytes*/, cudaStream_t /*stream*/) { return nullptr; }
  static void deallocate(void* /*block*/, std::size_t /*bytes*/, cudaStream_t /*stream*/) {}
};

}  // namespace

TEST_CASE("the tests of the tensor cores' distances reach them", "[pairwise_distance]") {
  CHECK(takes_product(product_size<heddle::gpu>()));
  CHECK(takes_product<double>(product_size<heddle::gpu>()));
  CHECK(takes_product<bfloat16>(product_size<heddle::gpu>()));
  for (const shape& sizes : other_product_sizes) CHECK(takes_product(sizes));
  CHECK(costs_on_h100<float>(other_product_sizes.back()).chunks() > 1);
}

HEDDLE_TEST("float distances keep their bounds on any points", "[pairwise_distance]") {
  check_all_clouds<float, float>(on, heddle::euclidean{}, heddle::squared_euclidean{}, heddle::cosine{},
                                 heddle::inner_product{});
}

HEDDLE_TEST("double distances keep their bounds on any points", "[pairwise_distance]") {
  check_all_clouds<double, double>(on, heddle::euclidean{}, heddle::cosine{});
}

HEDDLE_TEST("16-bit distances are within a unit in the last place on any points", "[pairwise_distance]") {
  check_all_clouds<half, half>(on, heddle::euclidean{}, heddle::cosine{});
  check_all_clouds<bfloat16, bfloat16>(on, heddle::euclidean{}, heddle::inner_product{});
}

HEDDLE_TEST("float distances of 16-bit points keep float's bound", "[pairwise_distance]") {
  check_all_clouds<bfloat16, float>(on, heddle::euclidean{});
}

HEDDLE_TEST("pairwise_reduce keeps the distances' bound on any points", "[pairwise_reduce]") {
  for (const cloud kind : all_clouds) {
    trial t(on, storage_for(kind));
    check_sampled_sums(on, t, point_sets<float>(t, product_size<Executor>(), kind), promised_error<float>);
  }
}

HEDDLE_GPU_TEST("tensor cores take few dimensions, very many, and batches", "[pairwise_distance][pairwise_reduce]") {
  for (const shape& sizes : other_product_sizes) {
    for (const cloud kind : main_clouds) {
      trial t(on, storage_for(kind, sizes[3]));
      check_three_calls(on, t, point_sets<float>(t, sizes, kind), {3});
    }
    trial t(on);
    check_sampled_distances<half>(on, t, point_sets<half>(t, sizes, cloud::tight_clusters), promised_error<half>,
                                  heddle::euclidean{});
    check_sampled_distances<double>(on, t, point_sets<double>(t, sizes, cloud::tight_clusters), promised_error<double>,
                                    heddle::euclidean{});
  }
}

HEDDLE_TEST("an epilogue or a term gets each pair once, even one that cancels",
            "[pairwise_distance][pairwise_reduce]") {
  std::vector<shape> all_sizes{product_size<Executor>()};
  if (is_gpu<Executor>) all_sizes.push_back(other_product_sizes.back());
  for (const shape& sizes : all_sizes) {
    for (const cloud kind : {cloud::uniform, cloud::tight_clusters, cloud::two_clusters, cloud::zero_rows,
                             cloud::all_equal, cloud::curve, cloud::not_finite}) {
      trial t(on, storage_for(kind));
      const point_sets<float> sets(t, sizes, kind);
      const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
      const shape extents{sizes[0], sizes[1], sizes[2]};

      const counted_distance epilogue{t.in_out<int, 3>("epilogue's calls", tensor(extents))};
      const auto d = t.output<float, 3>("d", extents);
      heddle::pairwise_distance(on, sets.p, sets.q, d, heddle::epilogue{epilogue});
      CHECK(pairs.distances_match(d, promised_error<float>));
      CHECK(t.matches(epilogue.calls, tensor(extents, 1), exactly));

      const counted_distance term{t.in_out<int, 3>("term's calls", tensor(extents))};
      const auto y = t.output<float, 2>("y", {sizes[0], sizes[1]});
      heddle::pairwise_reduce(on, sets.p, sets.q, term, y);
      CHECK(pairs.sums_match(y, unchanged, folding::sum, promised_error<float>));
      CHECK(t.matches(term.calls, tensor(extents, 1), exactly));
    }
  }
}

HEDDLE_TEST("pairwise_reduce leaves out pairs among those that cancel", "[pairwise_reduce]") {
  const shape sizes = product_size<Executor>();
  for (const cloud kind : main_clouds) {
    trial t(on, storage_for(kind));
    const point_sets<float> sets(t, sizes, kind);
    const in_pattern pattern{sizes[1], sizes[2]};
    const auto y = t.output<float, 2>("y", {sizes[0], sizes[1]});
    heddle::pairwise_reduce(on, sets.p, sets.q, distance_itself{}, y, heddle::where{pattern},
                            heddle::reduce{heddle::mean{}});
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, pattern);
    CHECK(pairs.sums_match(y, unchanged, folding::mean, promised_error<float>));
  }
}

HEDDLE_GPU_TEST("repaired and screened pairs give the same bits again, and in a graph", "[pairwise_distance][graph]") {
  const scenarios all{product_scenario(cloud::tight_clusters, product_size<heddle::gpu>()),
                      product_scenario(cloud::curve, {1, 601, 13001, 64})};
  check_repeatability(on, all);
  check_graph_replay(all);
}

HEDDLE_GPU_TEST("the calls on pairs do without scratch that they cannot have", "[pairwise_distance]") {
  refusing_allocator allocator;
  const heddle::gpu without = on.with_allocator(allocator);
  for (const shape& sizes :
       {product_size<heddle::gpu>(), {1, 4001, 2048, 64}, other_product_sizes.back(), {1, 5, 7, 200000}}) {
    for (const cloud kind : {cloud::tight_clusters, cloud::every_size}) {
      trial t(on, storage_for(kind));
      check_three_calls(without, t, point_sets<float>(t, sizes, kind), {1, 32});
    }
  }
  trial t(on);
  const shape sizes = product_size<heddle::gpu>();
  check_sampled_distances<float>(without, t, point_sets<float>(t, sizes, cloud::far_away), promised_error<float>,
                                 heddle::inner_product{});
  check_sampled_distances<half>(without, t, point_sets<half>(t, sizes, cloud::tight_clusters), promised_error<half>,
                                heddle::euclidean{});
  check_sampled_distances<double>(without, t, point_sets<double>(t, sizes, cloud::tight_clusters),
                                  promised_error<double>, heddle::euclidean{});
}

}  // namespace test
