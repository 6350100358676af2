#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/gaussian_mixture/share_writer.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/small_product.cuh>

// Scoring in many dimensions, or with diagonal covariances. A warp takes 32 points and a range of the components. The
// warps of a block form groups that share their points.

namespace heddle::detail {

/// A warp's 32 points, in shared memory if they fit there and otherwise where they lie.
template <class Real, bool Staged>
struct warp_points {
  static constexpr bool has_panels = Staged;  ///< whether the inverses are known to

  const score_problem<Real>& problem;
  index_t first;
  const Real* staged;

  /// Rows that are an odd number of 8 entries apart keep a fragment's loads in different banks.
  static HEDDLE_HOST_DEVICE int pitch_for(int padded) { return padded | 8; }

  /// 8 coordinates from j on, of the first or the second 16 points.
  [[nodiscard]] HEDDLE_DEVICE warp::fragment<Real> load(int half, int j) const {
    return warp::fragment<Real>([&](int row, int k) {
      if constexpr (Staged) {
        return thread::packet<Real, 2>::load(staged + (16 * half + row) * pitch_for(problem.density.padded) + j + k);
      } else {
        const index_t point = first + 16 * half + row;
        return cuda::std::array{problem.coordinate(point, j + k), problem.coordinate(point, j + k + 1)};
      }
    });
  }
};

/// The same for points of Blocks * 8 dimensions, in registers.
template <class Real, int Blocks>
struct held_points {
  static constexpr bool has_panels = true;

  warp::fragment<Real> own[2][Blocks];

  template <class Points>
  HEDDLE_DEVICE explicit held_points(const Points& from) {
#pragma unroll
    for (int at = 0; at < 2 * Blocks; ++at) own[at % 2][at / 2] = from.load(at % 2, at / 2 * 8);
  }

  [[nodiscard]] HEDDLE_DEVICE warp::fragment<Real> load(int half, int j) const { return own[half][j / 8]; }
};

/// The same 8 values in every row.
template <class Real>
HEDDLE_DEVICE warp::fragment<Real> repeated_row(const Real* values) {
  return warp::fragment<Real>([&](int /*row*/, int k) { return thread::packet<Real, 2>::load(values + k); });
}

/// Where one lane reads a component's mean and inverse, as it goes along the columns.
template <class Real>
struct component_cursor {
  const Real* mean;
  const Real* inverse;

  /// At the first component's first column.
  HEDDLE_DEVICE explicit component_cursor(const mixture_density<Real>& density) {
    warp::fragment<Real>{}.for_each_pair([&](int row, int column, Real& /*first*/, Real& /*second*/) {
      if (row >= 8) return;
      mean = density.means + column;
      inverse = density.inverses + (row * density.row_stride + column);
    });
  }

  HEDDLE_DEVICE void advance(int in_mean, index_t in_inverse) {
    // Left to see through them, the compiler would work out each address anew.
    mean = from_global_address<const Real>(opaque(global_address(mean + in_mean)));
    inverse = from_global_address<const Real>(opaque(global_address(inverse + in_inverse)));
  }
};

/// Lane i gets the sum of the squares of Blocks * 8 entries of point i's W (x - mean), from `top` on. The cursor is at
/// the component's start.
template <int Blocks, class Real, class Points>
HEDDLE_DEVICE Real band_squares(const mixture_density<Real>& density, component_cursor<Real> at, int top,
                                const Points& points) {
  using pair = thread::packet<Real, 2>;
  using band = warp::fragment<Real>[2][Blocks];
  const int row_stride = Points::has_panels ? mixture_density<Real>::panel : density.row_stride;
  const int panel_stride = std::is_same_v<Points, held_points<Real, Blocks>> ? 64 * Blocks : density.panel_stride;
  at.inverse += top * row_stride;
  // The cursor is `ahead` panels before column j.
  const auto add_columns = [&](band& sums, int j, int ahead, int first_block) {
    const warp::fragment<Real> mean([&](int /*row*/, int /*column*/) { return pair::load(at.mean + 8 * ahead); });
    warp::left_operand<Real> centred[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      warp::fragment<Real> x = points.load(half, j);
      x.zip([](Real& value, Real centre) { value -= centre; }, mean);
      centred[half] = warp::left_operand<Real>::truncated(x);
    }
    const Real* const panel = at.inverse + ahead * panel_stride;
#pragma unroll
    for (int block = first_block; block < Blocks; ++block) {
      const warp::right_operand<Real> rows(
          [&](int /*row*/, int /*column*/) { return pair::load(panel + 8 * block * row_stride); });
      sums[0][block].add_product(centred[0], rows);
      sums[1][block].add_product(centred[1], rows);
    }
  };
  band z;
#pragma unroll 1
  for (int first = 0; first < top % 32; first += 8, at.advance(8, panel_stride)) add_columns(z, first, 0, 0);
#pragma unroll 1
  for (int first = top % 32; first < top; first += 32, at.advance(32, 4 * panel_stride)) {
    band step;
#pragma unroll 2
    for (int ahead = 0; ahead < 4; ++ahead)
      add_columns(std::is_same_v<Real, float> ? step : z, first + 8 * ahead, ahead, 0);
#pragma unroll
    for (int i = 0; i < 2 * Blocks && std::is_same_v<Real, float>; ++i) z[i % 2][i / 2].add(step[i % 2][i / 2]);
  }
#pragma unroll
  for (int block = 0; block < Blocks; ++block) add_columns(z, top + 8 * block, block, block);
  warp::fragment<Real> squares[2];
#pragma unroll
  for (int i = 0; i < 2 * Blocks; ++i) {
    squares[i % 2].zip([](Real& sum, Real entry) { sum += entry * entry; }, z[i % 2][i / 2]);
  }
  return warp::fragment<Real>::sum_rows(squares[0], squares[1]);
}

/// Calls use(k, log-joints) for the components of a range, where lane i has point i's. Held is the padded dimensions
/// over 8, for points that stay in registers, or 0.
template <int Held, class Real, class Points, class Use>
HEDDLE_DEVICE void for_each_full_joint(const mixture_density<Real>& density, component_range range,
                                       const Points& points, const Use& use) {
  const auto for_each_component = [&](const auto& squares_at) {
    component_cursor<Real> at(density);
    at.mean += index_t{range.begin} * density.padded;
    at.inverse += index_t{range.begin} * density.inverse_size;
    [[maybe_unused]] constexpr int at_once = Held == 2 ? 2 : 1;
#pragma unroll at_once
    for (int k = range.begin; k < range.end; ++k, at.advance(density.padded, density.inverse_size)) {
      const Real constant = density.constants[k];
      const Real joints[][1] = {{density.log_joint(constant, squares_at(at))}};
      use(k, joints);
    }
  };
  if constexpr (Held > 0) {
    const held_points<Real, Held> held(points);
    for_each_component([&](const auto& at) { return band_squares<Held>(density, at, 0, held); });
  } else {
    for_each_component([&](const auto& at) {
      // A narrow band is cheapest at the top, where the rows are short.
      const int narrow = density.padded % 32;
      Real sum = 0;
      if (narrow == 8) sum = band_squares<1>(density, at, 0, points);
      if (narrow == 16) sum = band_squares<2>(density, at, 0, points);
      if (narrow == 24) sum = band_squares<3>(density, at, 0, points);
#pragma unroll 1
      for (int top = narrow; top < density.padded; top += 32) sum += band_squares<4>(density, at, top, points);
      return sum;
    });
  }
}

inline constexpr int diagonal_batch = 4;

/// The log-joints of several components with diagonal covariances, which share the loads of the points.
template <class Real, class Points>
HEDDLE_DEVICE void diagonal_log_joints(const mixture_density<Real>& density, int first, int end, const Points& points,
                                       Real (&joints)[diagonal_batch]) {
  warp::fragment<Real> squares[diagonal_batch][2];
#pragma unroll 2
  for (int j = 0; j < density.padded; j += 8) {
    const warp::fragment<Real> x[] = {points.load(0, j), points.load(1, j)};
#pragma unroll
    for (int b = 0; b < diagonal_batch; ++b) {
      const int k = smaller(first + b, end - 1);
      const warp::fragment<Real> mean = repeated_row(density.mean(k) + j);
      const warp::fragment<Real> inverse = repeated_row(density.inverse(k) + j);
      const auto add_square = [](Real& sum, Real value, Real centre, Real scale) {
        const Real z = (value - centre) * scale;
        sum += z * z;
      };
      squares[b][0].zip(add_square, x[0], mean, inverse);
      squares[b][1].zip(add_square, x[1], mean, inverse);
    }
  }
#pragma unroll
  for (int b = 0; b < diagonal_batch; ++b) {
    const Real sum = warp::fragment<Real>::sum_rows(squares[b][0], squares[b][1]);
    joints[b] = first + b < end ? density.log_joint(density.constants[first + b], sum) : -infinity<Real>;
  }
}

/// Turns the log-joints that a warp has written into shares. Lane i has the rule of point i.
template <class Real>
HEDDLE_DEVICE void rescale_shares(const matrix<Real>& shares, component_range range, const share_rule<Real>& own) {
  constexpr int in_flight = 8;
  // Each lane takes the places from `first` on that are `step` apart.
  const auto rescale = [&](Real* first, index_t step, int count, auto rule_of) {
    Real joints[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (i < count) joints[i] = first[i * step];
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const Real share = rule_of(i)(joints[i]);
      if (i < count) first[i * step] = share;
    }
  };
  const int points = count_before(shares.rows, 0, warp_size);
  if (shares.row_stride == 1) {
#pragma unroll 1
    for (int k = range.begin; k < range.end && lane_id() < points; k += in_flight) {
      rescale(&shares(lane_id(), k), shares.column_stride, range.end - k, [&](int /*i*/) { return own; });
    }
    return;
  }
#pragma unroll 1
  for (int first = range.begin; first < range.end; first += warp_size) {
    const int bits = component_lane_bits(range.end - first);
    const int k = first + (lane_id() & ((1 << bits) - 1));
    const int step = warp_size >> bits;
#pragma unroll 1
    for (int done = 0; done < points; done += in_flight * step) {
      const int point = done + (lane_id() >> bits);
      const int count = k < range.end ? (points - point + step - 1) >> (5 - bits) : 0;
      rescale(&shares(point, k), step * shares.row_stride, count,
              [&](int i) { return warp::permute(own, point + i * step); });
    }
  }
}

/// The staged points follow, and then the share writers' storage if that is used: what a block leaves is cache.
template <class Real>
struct alignas(packet_bytes) wide_score_storage {
  point_score<Real> scores[mixture_warps][warp_size];
};

/// Batch is 1, or diagonal_batch for diagonal covariances. A block has `groups` groups of warps.
template <class Real, int Batch, bool Staged, int Held = 0>
static __global__ void __launch_bounds__(mixture_threads,
                                         min_blocks_per_sm(sizeof(Real) == 8 || !Staged ? 1 : 2 + int{Held == 2}))
    wide_score_kernel(index_t first_job, const __grid_constant__ score_problem<Real> problem, int groups) {
  using points_type = warp_points<Real, Staged>;
  using writer = share_writer<Real, warp_size>;
  auto& shared = block::dynamic_storage<wide_score_storage<Real>>();
  const int pitch = points_type::pitch_for(problem.density.padded);
  const int own_warp = warp::permute(thread_id() / warp_size, 0);  // so that the compiler sees no divergence
  const int members = mixture_warps / groups;
  const int group = own_warp / members;
  const int member = own_warp % members;
  const index_t first = ((first_job + blockIdx.x) * groups + group) * warp_size;
  const index_t point = first + lane_id();
  Real* const all_staged = reinterpret_cast<Real*>(&shared + 1);
  Real* const staged = all_staged + group * warp_size * pitch;
  component_range range(problem.density.components, static_cast<int>(blockIdx.y) * members + member,
                        problem.splits * members, Batch);
  if (first >= problem.points.rows) range.end = range.begin;
  wait_for_previous_kernel();
  launch_dependents();

  point_score<Real> score;
  if (problem.reads_parts) {
    score = problem.merged_parts(point);
  } else {
    if constexpr (Staged) {
      for (int row = member * 4 + lane_id() / 8; row < warp_size; row += members * 4) {
        for (int j = lane_id() % 8; j < problem.density.padded; j += 8) {
          thread::copy_some_async<1>(staged + row * pitch + j, &problem.points(first + row, j),
                                     int{first + row < problem.points.rows && j < problem.points.columns});
        }
      }
      thread::wait_for_copies();
      __syncthreads();
    }
    const points_type points{problem, first, staged};
    const auto use = [&](int k, const Real(&joints)[1][Batch]) {
      score.label = score.label_with(joints[0], k);
      score.state.push(joints[0]);
      if (problem.shares.data == nullptr) return;
      // Working out the writer's addresses each time leaves their registers to the products.
      index_t own_first = first;
      fence_registers(own_first);
      auto* const waiting =
          reinterpret_cast<typename writer::storage*>(all_staged + (Staged ? groups * warp_size * pitch : 0));
      writer(waiting[own_warp], problem.shares, own_first, range).write(k, joints);
    };
    if constexpr (Batch == 1) {
      for_each_full_joint<Held>(problem.density, range, points, use);
    } else {
#pragma unroll 1
      for (int k = range.begin; k < range.end; k += Batch) {
        Real joints[1][Batch];
        diagonal_log_joints(problem.density, k, range.end, points, joints[0]);
        use(k, joints);
      }
    }
    shared.scores[own_warp][lane_id()] = score;
    __syncthreads();
    score = shared.scores[group * members][lane_id()];
    for (int other = 1; other < members; ++other) score.merge(shared.scores[group * members + other][lane_id()]);
    if (problem.parts != nullptr) {
      if (member == 0 && point < problem.points.rows) problem.parts[blockIdx.y * problem.points.rows + point] = score;
      return;
    }
  }
  const share_rule<Real> rule = problem.finish(point, score, blockIdx.y == 0 && member == 0);
  if (problem.shares.data != nullptr) rescale_shares(problem.shares.from(first, 0), range, rule);
}

template <index_t Dimensions, int Batch, class Real>
static void launch_wide_scores(gpu_context& call, const score_problem<Real>& problem) {
  const auto bytes_for = [&](int groups) {
    return sizeof(wide_score_storage<Real>) + mixture_warps * share_writer<Real, warp_size>::bytes_for(problem.shares) +
           sizeof(Real) * groups * warp_size * warp_points<Real, true>::pitch_for(problem.density.padded);
  };
  const auto blocks_for = [&](int groups) { return ceil_div<index_t>(problem.points.rows, groups * warp_size); };
  const auto room = static_cast<std::size_t>(call.device().shared_bytes_per_block);
  const index_t enough_blocks = index_t{2} * mixture_blocks_per_sm * call.device().multiprocessors;
  int groups = mixture_warps;
  while (groups > 1 &&
         (2 * (bytes_for(groups) + 1024) > room ||
          (blocks_for(groups) < enough_blocks && 2 * mixture_warps / groups * Batch <= problem.density.components))) {
    groups /= 2;
  }
  const int least = mixture_warps / groups * Batch;
  const auto launch = [&](auto kernel, bool stages = true) {
    launch_scoring(call, kernel, {blocks_for(groups), mixture_threads, bytes_for(stages ? groups : 0)}, problem, least,
                   groups);
  };
  constexpr index_t blocks = Dimensions < 0 ? 0 : ceil_div<index_t>(Dimensions, 8);
  if constexpr (Batch == 1 && (blocks == 0 || blocks == 2)) {
    if (problem.density.padded == 16) return launch(wide_score_kernel<Real, 1, true, 2>);
  }
  if constexpr (Batch == 1 && (blocks == 0 || blocks == 3)) {
    if (problem.density.padded == 24) return launch(wide_score_kernel<Real, 1, true, 3>);
  }
  if constexpr (blocks == 0 || blocks > 16) {
    const bool has_panels = Batch > 1 || problem.density.row_stride == problem.density.panel;
    if (bytes_for(groups) > room || !has_panels) return launch(wide_score_kernel<Real, Batch, false>, /*stages=*/false);
  }
  if constexpr (Batch > 1 || blocks == 0 || blocks > 3) launch(wide_score_kernel<Real, Batch, true>);
}

}  // namespace heddle::detail
