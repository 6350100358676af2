#pragma once

#include <heddle/detail/common/batch_product.cuh>
#include <heddle/detail/pairwise_distance/repair.cuh>

// The matrix of distances from the tensor cores.

namespace heddle::detail {

/// Where a band's distances go. To the repair kernel, it is a sink with nothing to reduce.
template <class D, class Epilogue>
struct distance_sink {
  using state = absent;

  matrix_set<D> d;
  index_t first_row;
  Epilogue epilogue;

  template <class Real>
  [[nodiscard]] HEDDLE_DEVICE auto output(index_t b, index_t i, index_t j, Real distance) const {
    return call_on_device(epilogue, b, first_row + i, j, distance);
  }

  template <class Real>
  HEDDLE_DEVICE void add_pair(state /*none*/, index_t b, index_t i, index_t j, Real distance) const {
    d[b](i, j) = convert<D>(output(b, i, j, distance));
  }

  static HEDDLE_DEVICE state identity() { return {}; }
  static HEDDLE_DEVICE state combine(state /*a*/, state /*b*/) { return {}; }
  static HEDDLE_DEVICE void finish_span(index_t /*b*/, index_t /*i*/, index_t /*span*/, state /*none*/) {}
};

template <class Real, class Metric, class D, class Epilogue>
struct store_epilogue {
  using real = Real;
  using state = absent;

  Metric metric;
  pair_marks marks;
  distance_sink<D, Epilogue> sink;

  static HEDDLE_DEVICE bool is_needed() { return true; }

  template <class Sums>
  HEDDLE_DEVICE void operator()(const product_tile<Real>& tile, Sums& sums, state /*none*/) const {
    constexpr int at_once = 64;
    constexpr bool takes_sums = goes_with<Real, D> && is_real<D>;
    expand(tile, sums, marks);
    const index_t b = tile.place.entry();
    const index_t i = tile.place.first_row();
    const index_t j = tile.place.first_column();
    const matrix<D> to = sink.d[b];
    const int rows = count_before(to.rows, i, Sums::rows);
    const int columns = count_before(to.columns, j, Sums::columns);
    const block::global_rows destination(to, i);
    // Each part's stores drain while the next is finished.
#pragma unroll
    for (int first = 0; first < Sums::columns; first += at_once) {
      if (first > 0 && first >= columns) break;
      auto part = sums.template part<at_once>(first);
      if constexpr (takes_sums && is_absent<decltype(sink.epilogue.function)>) {
        part.zip([&](Real& sum) { sum = finish_expansion(metric, sum); });
      } else {
        part.for_each([&](int row, int column, Real& sum) {
          if (row >= rows || first + column >= columns || std::isnan(sum)) return;
          const auto value = sink.output(b, i + row, j + first + column, finish_expansion(metric, sum));
          if constexpr (takes_sums) {
            sum = convert<Real>(value);
          } else {
            to(i + row, j + first + column) = convert<D>(value);
          }
        });
      }
      if constexpr (takes_sums) destination.store(tile.place.staging(), part, j + first);
    }
  }
};

/// Step (b, i, j), for whole words of marks: adds up the expansions of a pair's chunks.
template <class Real, class Metric, class D, class Epilogue>
struct add_chunks {
  Metric metric;
  pair_marks marks;
  distance_sink<D, Epilogue> sink;
  summary_table<Real> of_p, of_q;
  matrix<Real> products;  ///< of the first entry
  index_t chunks;
  divisor by_columns, by_rows;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const auto [row, j] = by_columns.divide(at);
    const auto [b, i] = by_rows.divide(row);
    const bool exists = j < products.columns;
    double sum = 0;
    Real limit = 0;
#pragma unroll 4
    for (index_t entry = b * chunks; entry < (exists ? (b + 1) * chunks : 0); ++entry) {
      const point_summary<Real> p = of_p.get(entry, sink.first_row + i);
      const point_summary<Real> q = of_q.get(entry, j);
      sum += std::fma(products(entry * products.rows + i, j) * q.scale, p.scale, p.offset + q.offset);
      limit += p.limit + q.limit;
    }
    const bool is_exact = sum > limit && std::fabs(sum) < max_sum;
    const unsigned word = __ballot_sync(all_lanes, int{!is_exact});
    // A row's last warp also fills the rest of its tile, whose words are read together.
    const index_t place = j / warp_size + lane_id();
    const bool ends_row = j - lane_id() + warp_size >= products.columns;
    if (lane_id() == 0 || (ends_row && place < marks.words)) marks.bits_of(b, i)[place] = word;
    if (exists && is_exact) sink.add_pair({}, b, i, j, finish_from_zero(metric, static_cast<Real>(sum)));
  }

  static constexpr Real max_sum = std::numeric_limits<Real>::max() / 2;
};

template <class Pairs, class D, class Epilogue>
static void store_chunks(gpu_context& call, const planned_expansion<Pairs>& work,
                         const distance_sink<D, Epilogue>& sink) {
  using real = typename Pairs::real;
  const pair_operands<real>& operands = work.operands;
  const matrix<real> products{work.partials, sink.d.first.rows, sink.d.first.columns, work.pitch};
  multiply_batch<pair_loop<real>>(call, operands.plan(call.device(), sink.first_row, products.rows, {}), products,
                                  products.rows * work.pitch);
  const index_t columns = round_up<index_t>(products.columns, warp_size);
  for_each_index(call, sink.d.batch.size * products.rows * columns,
                 add_chunks<real, typename Pairs::metric_type, D, Epilogue>{
                     work.pairs.metric, work.marks, sink, operands.sides[0].summaries, operands.sides[1].summaries,
                     products, operands.chunks, divisor(columns), divisor(products.rows)});
}

/// Writes d, which is the distances' rows from `first_row` on, once the operands are written. IsChunked promises that
/// there are several chunks, which spares compiling a kernel.
template <bool IsConsistent, bool IsChunked, class Pairs, class D, class Epilogue>
static void store_expansion(gpu_context& call, const planned_expansion<Pairs>& work, index_t first_row,
                            const matrix_set<D>& d, const Epilogue& epilogue) {
  using real = typename Pairs::real;
  for (index_t done = 0; done < d.first.rows; done += work.rows) {
    const distance_sink<D, Epilogue> sink{d.part(done, 0, work.rows, d.first.columns), first_row + done, epilogue};
    const Pairs band = work.pairs.band(sink.first_row, sink.d.first.rows);
    if (work.operands.chunks > 1) {
      store_chunks(call, work, sink);
    } else if constexpr (!IsChunked) {
      const auto plan = work.operands.plan(call.device(), sink.first_row, sink.d.first.rows, product_options<real>);
      multiply_pairs(call, work.operands, plan, sink.first_row,
                     store_epilogue<real, typename Pairs::metric_type, D, Epilogue>{band.metric, work.marks, sink});
    }
    repair<IsConsistent>(call, band, work.marks, plan_repair(call.device(), band), sink);
  }
}

}  // namespace heddle::detail
