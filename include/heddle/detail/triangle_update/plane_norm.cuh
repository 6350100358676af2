#pragma once

#include <heddle/detail/triangle_update/problem.cuh>
#include <heddle/functors/reducer.cuh>

// norm_out for any width, between planes and rows, in both directions. A block is a warpgroup, which takes 64 positions
// and goes over their channels twice, 64 at a time. The second pass finds them in the cache.

namespace heddle::detail {

/// A warp's copy of 64 of a norm's parameters.
template <class T>
struct alignas(packet_bytes) norm_piece {
  accumulator_t<T> gamma[64], beta[64];

  HEDDLE_DEVICE void load(const row_norm<T>& norm, index_t first, index_t end) {
    __syncwarp();
#pragma unroll 1
    for (int k = lane_id(); k < 64; k += warp_size) {
      gamma[k] = first + k < end ? norm.gamma[first + k] : 0;
      beta[k] = first + k < end ? norm.beta[first + k] : 0;
    }
    __syncwarp();
  }
};

/// The moments of the first `used` columns. Deviations from a first mean correct its rounding, so that a constant row
/// has no variance.
template <class Real>
HEDDLE_DEVICE auto moments_of(block::accumulator<Real, 64> values, int used) {
  const Real share = 1 / static_cast<Real>(used);
  const auto mean_of = [&] {
    return values.reduce_rows(sum_reducer<Real>{}, used).map([&](int /*row*/, Real sum) { return sum * share; });
  };
  const auto rough = mean_of();
  values.zip([](Real& value, Real mean) { value -= mean; }, rough);
  const auto correction = mean_of();
  values.zip([](Real& value, Real mean) { value = (value - mean) * (value - mean); }, correction);
  const auto conclude = [&](Real mean, Real squares) {
    return thread::moments<Real>{static_cast<Real>(used), mean, squares};
  };
  return rough.map([](Real mean, Real more) { return mean + more; }, correction)
      .map(conclude, values.reduce_rows(sum_reducer<Real>{}, used));
}

/// `to` has a row for each pair from `first_pair` on, and so has `standardizers` unless it is null.
template <class T, class Sum, class Out>
static __global__ void __launch_bounds__(warpgroup_size)
    norm_planes_kernel(index_t first_block, const __grid_constant__ normed_planes<T, Sum> o, index_t first_position,
                       index_t first_pair, matrix<Out> to, thread::standardizer<accumulator_t<T>>* standardizers) {
  using real = accumulator_t<T>;
  using standardizer = thread::standardizer<real>;
  __shared__ block::large_staging stagings[4];
  __shared__ norm_piece<T> pieces[4];
  norm_piece<T>& piece = pieces[thread_id() / warp_size];
  const row_norm<T>& norm = o.by_pair.norm;
  const index_t hidden = to.columns;
  const panel_place<true, true, block::large_staging> place(stagings[thread_id() / warp_size],
                                                            first_position + (first_block + blockIdx.x) * 64, o.order);
  const auto from = place.open_columns(o.by_position);
  wait_for_previous_kernel();
  launch_dependents();

  block::row_values<standardizer> found([](int /*row*/) { return standardizer{}; });
  if (norm.kind != norm_kind::none) {
    from.prefetch(64, count_before(hidden, 64, 1024));
    block::row_values<thread::moments<real>> moments;
    const auto merged = [](thread::moments<real> all, const thread::moments<real>& more) {
      all.merge(more);
      return all;
    };
#pragma unroll 1
    for (index_t k = 0; k < hidden; k += 64)
      moments = moments.map(merged, moments_of(place.load(from, k), count_before(hidden, k, 64)));
    const auto all = moments.of_one_row();
    const index_t pair = place.rows.of_one_row();
    standardizer one(norm.kind == norm_kind::rms ? all.about_zero() : all, norm.eps);
    if (is_extreme(one.scale) && pair < o.order.pairs()) one = measure_slowly(o.by_pair, pair, one.scale);
    found = decltype(found)::from_one_row(one);
  }
  const auto rows =
      place.rows.map([&](int /*row*/, index_t pair) { return pair < first_pair ? to.rows : pair - first_pair; });
  if (standardizers != nullptr && rows.of_one_row() < to.rows && lane_id() % 4 < 2)
    standardizers[rows.of_one_row()] = found.of_one_row();

  const auto opened = place.open(with_padding(to), rows);
#pragma unroll 1
  for (index_t k = 0; k < hidden; k += 64) {
    const auto pending = from.template fetch<64>(k);
    piece.load(norm, k, hidden);
    auto values = pending.get(*place.staging).part();
    values.zip([](real& value, const standardizer& row, real gamma, real beta) { value = row(value) * gamma + beta; },
               found, +piece.gamma, +piece.beta);
    place.store(opened, values, k);
  }
}

template <class T, class Sum, class Out>
static void norm_planes(gpu_context& call, const normed_planes<T, Sum>& o, index_t first_pair, const matrix<Out>& to,
                        thread::standardizer<accumulator_t<T>>* standardizers = nullptr) {
  if (to.rows == 0 || to.columns == 0) return;
  const index_t first = o.order.position_of(first_pair) / 64;
  const index_t last = o.order.position_of(first_pair + to.rows - 1) / 64;
  call.launch_jobs(norm_planes_kernel<T, Sum, Out>, dependent(call, {last + 1 - first, warpgroup_size}), o, first * 64,
                   first_pair, to, standardizers);
}

/// The arithmetic is norm_backward_kernel's. Each warp has its own part of `parameters`.
template <class T, class Sum, class Operand>
static __global__ void __launch_bounds__(warpgroup_size)
    norm_planes_backward_kernel(const __grid_constant__ normed_planes<T, Sum> o,
                                const thread::standardizer<accumulator_t<T>>* standardizers, matrix<const Operand> dm,
                                const __grid_constant__ row_set<Operand> of_o,
                                const __grid_constant__ partial_sums<accumulator_t<T>> parameters) {
  using real = accumulator_t<T>;
  using standardizer = thread::standardizer<real>;
  struct row_terms {
    real offset, slope;
  };
  __shared__ block::large_staging stagings[4];
  __shared__ norm_piece<T> pieces[4];
  const int warp = thread_id() / warp_size;
  const row_norm<T>& norm = o.by_pair.norm;
  const index_t hidden = dm.columns;
  wait_for_previous_kernel();
  launch_dependents();

#pragma unroll 1
  for (index_t tile = blockIdx.x; tile * 64 < o.order.positions(); tile += gridDim.x) {
    const panel_place<true, true, block::large_staging> place(stagings[warp], tile * 64, o.order);
    const auto from = place.open_columns(o.by_position);
    const auto gradient = block::global_rows(dm, place.rows);
    from.prefetch(64, count_before(hidden, 64, 1024));
    if (thread_id() == 0) block::prefetch_rows(dm, o.order.next_row(place.first));
    const auto found = place.rows.map([&](int /*row*/, index_t pair) {
      standardizer padding;
      padding.scale = 0;
      return pair < dm.rows ? standardizers[pair] : padding;
    });
    const auto for_each_piece = [&](const auto& visit) {
#pragma unroll 1
      for (index_t k = 0; k < hidden; k += 64) {
        const auto pending_o = from.template fetch<64>(k);
        const auto pending_dm = gradient.template fetch<64>(k);
        pieces[warp].load(norm, k, hidden);
        auto u = pending_o.get(*place.staging).part();
        auto g = pending_dm.get(*place.staging).part();
        u.zip([](real& value, const standardizer& row) { value = row(value); }, found);
        visit(k, u, g);
      }
    };

    block::row_values<row_terms> rows;
    for_each_piece([&](index_t k, const auto& u, auto& g) {
      // Gamma's and beta's, for each half of the piece. All are loaded before any is stored, so the loads overlap.
      real* totals[4];
      real before[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const matrix<real> own = parameters.part(i % 2, 4 * static_cast<int>(blockIdx.x) + warp);
        const index_t channel = k + i / 2 * 32 + lane_id();
        totals[i] = channel < own.rows ? own.data + channel : nullptr;
        before[i] = totals[i] != nullptr && tile != blockIdx.x ? *totals[i] : 0;
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        auto terms = g.template part<32>(i / 2 * 32);
        if (i % 2 == 0) terms.zip([](real& value, real factor) { value *= factor; }, u.template part<32>(i / 2 * 32));
        const real sum = terms.sum_columns();
        if (totals[i] != nullptr) *totals[i] = before[i] + sum;
      }
      const auto add = [](real value, real gamma, real standard, row_terms& row) {
        row.offset += value * gamma;
        row.slope += value * gamma * standard;
      };
      g.zip(add, +pieces[warp].gamma, u, rows);
    });
    rows = rows.map([&](int /*row*/, const row_terms& sums) {
      const auto count = static_cast<real>(hidden);
      return row_terms{norm.kind == norm_kind::layer ? warp::all_sum<4>(sums.offset) / count : 0,
                       norm.kind != norm_kind::none ? warp::all_sum<4>(sums.slope) / count : 0};
    });
    if (of_o.data == nullptr) continue;
    const auto to = place.open_columns(of_o);
    for_each_piece([&](index_t k, const auto& u, auto& g) {
      const auto conclude = [](real& value, real gamma, real standard, const row_terms& row,
                               const standardizer& of_row) {
        value = (value * gamma - row.offset - standard * row.slope) * of_row.scale;
      };
      g.zip(conclude, +pieces[warp].gamma, u, rows, found);
      place.store(to, g, k);
    });
  }
}

/// The parts in which that kernel adds up the gradients of gamma and beta: four for each block.
inline int norm_planes_parts(const device_state& device, const plane_shape& shape) {
  return 4 * static_cast<int>(smaller<index_t>(shape.positions() / 64, 6 * device.multiprocessors));
}

/// `of_o` is by position, and null if it is not wanted.
template <class T, class Sum, class Operand>
static void norm_planes_backward(gpu_context& call, const normed_planes<T, Sum>& o,
                                 const thread::standardizer<accumulator_t<T>>* standardizers,
                                 const matrix<const Operand>& dm, const row_set<Operand>& of_o,
                                 const partial_sums<accumulator_t<T>>& parameters) {
  if (dm.columns == 0) return;
  call.launch(norm_planes_backward_kernel<T, Sum, Operand>, dependent(call, {parameters.parts / 4, warpgroup_size}), o,
              standardizers, dm, of_o, parameters);
  add_up<T>(call, parameters);
}

}  // namespace heddle::detail
