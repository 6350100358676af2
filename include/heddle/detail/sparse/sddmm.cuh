#pragma once

#include <heddle/detail/sparse/head_lanes.cuh>
#include <heddle/detail/sparse/padded_rows.cuh>
#include <heddle/detail/sparse/problem.cuh>
#include <heddle/detail/sparse/row_major.cuh>

namespace heddle::detail {

template <class Problem, int Items, bool Packed>
class sddmm_fold : public thread::edge_fold<thread::no_state> {
  using real = typename Problem::real;
  using lane = head_lane<Items, Packed>;

 public:
  static constexpr bool is_cooperative = true;
  static constexpr int in_flight = Items == 1 ? 8 : 4;
  static constexpr int blocks_per_sm = Packed && sizeof(real) == 4 ? 3 : 2;

  HEDDLE_DEVICE sddmm_fold(const with_layout<Problem>& given, const slice& own)
      : problem_(given.problem),
        lane_(given.layout, own),
        p_(lane_.reader_of(problem_.p)),
        q_(lane_.reader_of(problem_.q)) {}

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    real sums[Batch::size] = {};
    if constexpr (Items > 1) lane_.add_other_chunks(sums, edges, problem_.p, problem_.q, problem_.term);
    const auto loaded = edges.load([&](const auto& at) { return cuda::std::pair{q_(at.column), p_(at.row)}; });
    const auto part = lane_.part_of(problem_.p.features());
#pragma unroll
    for (int e = 0; e < Batch::size; ++e) {
      sums[e] += lane_.template sum_of<real>(part, edges[e], loaded[e].second, loaded[e].first, problem_.term);
    }
    if constexpr (Items > 1) lane_.add_lanes(sums);
    return cuda::std::to_array(sums);
  }

  template <class Edge>
  HEDDLE_DEVICE void add(states& /*none*/, real sum, const Edge& at) const {
    if (!lane_.leads()) return;
    const real score = problem_.epilogue(edge_place{at.row, at.column, at.edge, lane_.head(), 0}, sum);
    problem_.scores(at.edge, lane_.head()) = convert<typename Problem::output>(score);
  }

 private:
  const Problem& problem_;
  lane lane_;
  typename lane::template reader<typename Problem::row_element> p_;
  typename lane::template reader<typename Problem::element> q_;
};

template <int Items, bool Packed, class Graph, class Problem>
static void run_sddmm_fold(gpu_context& call, const Graph& graph, const Problem& problem) {
  const head_layout layout(call, problem.p.heads, problem.p.features(), 0, Items);
  fold_shape shape = layout.shape();
  shape.least_items = 1024;
  // By rows, one multiprocessor takes all of a hub's features.
  constexpr index_t most_products_by_rows = 1 << 21;
  if (graph.rows.edge_count <= small_graph_edges && graph.rows.edge_count * problem.p.width() > most_products_by_rows) {
    shape.method = fold_method::by_tiles_or_rows;
  }
  shape.prefetched[0] = span_of(problem.q);
  run_fold<sddmm_fold<Problem, Items, Packed>>(call, graph, with_layout<Problem>{problem, layout}, shape);
}

template <class Graph, class Problem>
static void run_sddmm(gpu_context& call, Graph graph, Problem problem) {
  constexpr int items = smaller(packet_size<typename Problem::element>, packet_size<typename Problem::row_element>);
  const auto of_rows = gathered_rows(call, problem.p, graph.rows.edge_count);
  const auto of_columns = gathered_rows(call, problem.q, graph.rows.edge_count);
  graph.may_lack_scratch = of_rows.is_copy() || of_columns.is_copy();
  problem.p = of_rows.get();
  problem.q = of_columns.get();
  const auto run = [&] {
    const index_t features = problem.p.features();
    if (features == 1) {
      run_sddmm_fold<1, true>(call, graph, problem);
    } else if (features > 0 && problem.p.has_packets_of(items) && problem.q.has_packets_of(items)) {
      run_sddmm_fold<items, true>(call, graph, problem);
    } else {
      run_sddmm_fold<smaller(items, 4), false>(call, graph, problem);
    }
  };
  if constexpr (items > 2 && is_one_of<decltype(problem.term), plain_product, head_term<absent>>) {
    with_padded_rows<items>(call, graph, problem.q, run, problem.p, problem.q);
  } else {
    run();
  }
}

}  // namespace heddle::detail
