#pragma once

#include <heddle/detail/common/partial_sums.cuh>
#include <heddle/detail/gated_linear/resident_block.cuh>

namespace heddle::detail {

/// 64 narrow rows of floats.
using narrow_rows = block::accumulator<float, 64>[narrow_inputs / 64];

/// Rounds normalised rows into the operand of each step, and writes them to `copy` unless that is null.
template <class Registers, class Norm, class T, class Rows>
HEDDLE_DEVICE void write_and_copy(Registers (&to)[narrow_inputs / 64], const Norm& norm, const typename Norm::tile& x,
                                  const norm_table<narrow_inputs>& table, const matrix<T>& copy, const Rows& rows,
                                  block::store_staging& staging) {
  const block::global_rows<T, true> opened(with_padding(copy), rows);
  norm.write(to, x, table, [&](int first, const auto& values) {
    if (copy.data != nullptr) opened.store(staging, values, first);
  });
}

/// Adds a view's rows at that place.
template <class Place, class T>
HEDDLE_DEVICE void add_rows(narrow_rows& sums, const Place& place, const row_set<const T>& view) {
  const auto terms = place.open(view).template fetch<narrow_inputs>(0).get(*place.staging);
#pragma unroll
  for (int k = 0; k < narrow_inputs; k += 64)
    sums[k / 64].zip([](float& sum, float term) { sum += term; }, terms.template part<64>(k));
}

/// Starts dn += d * w for one chunk: `panel_of(step)` is the tile of w from that step of the inputs.
template <class T, class PanelOf>
HEDDLE_DEVICE void start_input_gradient(narrow_rows& dn, const typename block::tile_product<T, 64>::a_registers& d,
                                        const PanelOf& panel_of, int steps, bool is_transposed) {
#pragma unroll
  for (int step = 0; step < narrow_inputs / 64; ++step) {
    if (step == 0 || step < steps)
      block::tile_product<T, 64>::start(dn[step], d, panel_of(step), {false, !is_transposed});
  }
}

/// What norm_backward_kernel does, for a register_norm's rows. Each warp keeps its own sums for gamma and beta.
class register_norm_backward {
  using piece = block::accumulator<float, 32>;
  static constexpr int pieces = narrow_inputs / piece::columns;

 public:
  /// Turns dn, which is 0 past the last input, into dx. `x` has been loaded anew.
  template <class Norm, class Input>
  HEDDLE_DEVICE void apply(narrow_rows& dn, const Norm& norm, const typename Norm::tile& x,
                           const norm_table<narrow_inputs>& table, const Input& input) {
    if (input.norm.kind == norm_kind::none) return;
    const int inputs = static_cast<int>(input.x.columns);
    piece u[pieces];
    block::row_values<row_terms> rows;
#pragma unroll
    for (int i = 0; i < pieces && i * 32 < inputs; ++i) {
      piece g = dn[i / 2].part<32>(i % 2 * 32);
      piece product = u[i] = norm.standardized(x, i * 32);
      product.zip([](float& value, float factor) { value *= factor; }, g);
      of_gamma_[i] += product.sum_columns();
      of_beta_[i] += g.sum_columns();
      const auto add = [](float& value, float gamma, float standard, row_terms& row) {
        value *= gamma;
        row.offset += value;
        row.slope += value * standard;
      };
      g.zip(add, table.gamma + i * 32, u[i], rows);
      dn[i / 2].set(i % 2 * 32, g);
    }
    const float share = fast_divide(-1.F, static_cast<float>(inputs));
    const auto conclude = [&](const row_terms& sums, float scale) {
      const float offset = input.norm.kind == norm_kind::layer ? warp::all_sum<4>(sums.offset) * share : 0;
      return row_terms{offset, warp::all_sum<4>(sums.slope) * share, scale};
    };
    rows = rows.map(conclude, norm.scales());
#pragma unroll
    for (int i = 0; i < pieces && i * 32 < inputs; ++i) {
      piece g = dn[i / 2].part<32>(i % 2 * 32);
      g.zip([](float& value, float standard,
               const row_terms& row) { value = (standard * row.slope + row.offset + value) * row.scale; },
            u[i], rows);
      dn[i / 2].set(i % 2 * 32, g);
    }
  }

  /// Targets 0 and 1 are gamma's and beta's, with a part for each warp of the grid.
  HEDDLE_DEVICE void write(const partial_sums<float>& to) const {
    const int part = static_cast<int>((blockIdx.y * blockDim.x + threadIdx.x) / warp_size);
#pragma unroll
    for (int i = 0; i < 2 * pieces; ++i) {
      const int k = i / 2 * 32 + lane_id();
      if (k < to.targets[i % 2].rows) to.part(i % 2, part)(k, 0) = i % 2 == 0 ? of_gamma_[i / 2] : of_beta_[i / 2];
    }
  }

 private:
  struct row_terms {
    float offset = 0, slope = 0, scale = 0;
  };

  float of_gamma_[pieces] = {}, of_beta_[pieces] = {};
};

}  // namespace heddle::detail
