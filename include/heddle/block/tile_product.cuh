#pragma once

#include <heddle/arch/mma.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/arch/wgmma.cuh>
#include <heddle/block/accumulator.cuh>
#include <heddle/block/shared_tile.cuh>
#include <heddle/core/precision.cuh>

namespace heddle::block {

/// How the tiles of a product lie in shared memory, and how much of the result is wanted.
struct product_layout {
  bool a_is_transposed = false;  ///< Whether the tile of A is transposed, as tile_source::is_transposed() tells.
  bool b_is_transposed = false;  ///< The same for the tile of B.
  int columns = 256;             ///< Sums from this column on may be skipped, and left in any state.
};

/// The most columns that a tile_product in this arithmetic has registers for.
template <class Arithmetic>
inline constexpr int max_product_columns = detail::is_one_of<Arithmetic, float, double> ? 128 : 256;

/// Adds the product of two tiles to an accumulator, on the tensor cores. It computes `sums[64, Columns] += a[64, depth]
/// * b[Columns, depth]^T`, where the depth is 128 bytes of T. It uses `wgmma` on sm_90a and `mma.sync` elsewhere.
/// Before sm_80, only half has tensor cores, and other types use plain arithmetic.
///
/// To keep float's accuracy, each float is split into three bf16 parts, whose sum it is exactly, and the six largest
/// products of parts are added. For precision::tf32_t there are two parts and three products. An infinity that is split
/// gives NaN. `b` is split as a pipeline or a tile_copy fills its tile, and `a` is split in registers.
///
/// A warpgroup calls each member together: 128 threads of a one-dimensional block, from a multiple of 128. It holds the
/// sums in its registers. `b` lies in shared memory, where several warpgroups may use it, and `a` lies there or in
/// registers. No member has a barrier. Tiles that threads have written need publish() and then a barrier; those of a
/// pipeline need neither.
///
/// ```cpp
/// #include <heddle/block/tile_copy.cuh>
/// #include <heddle/block/tile_product.cuh>
///
/// using product = heddle::block::tile_product<__half, 64>;
/// using source = heddle::block::tile_source<__half>;
///
/// // 128 threads compute c = a * b^T, where each is [64, 64].
/// __global__ void multiply(const __grid_constant__ source a, const __grid_constant__ source b, float* c) {
///   __shared__ product::a_tile a_tile;
///   __shared__ product::b_tile b_tile;
///   heddle::block::tile_copy<product::a_tile>::by_block(a_tile, a, {0, 0});
///   heddle::block::tile_copy<product::b_tile>::by_block(b_tile, b, {0, 0});
///   product::publish();
///   __syncthreads();
///   product::sums sums;
///   product::start(sums, a_tile, b_tile, {a.is_transposed(), b.is_transposed()});
///   product::finish(sums);
///   sums.for_each([&](int row, int column, float value) { c[row * 64 + column] = value; });
/// }
/// ```
///
/// @tparam T The operands' type: `__half`, `__nv_bfloat16`, float or double.
/// @tparam Columns 64, 128 or 256, and at most `max_product_columns<Arithmetic>`.
/// @tparam Arithmetic T, which keeps its accuracy. For float it may also be precision::tf32_t, or `__half` or
///   `__nv_bfloat16` to round the operands to that type.
template <class T, int Columns = max_product_columns<T>, class Arithmetic = T>
class tile_product {
  static_assert(detail::is_real<T> && (std::is_same_v<Arithmetic, T> ||
                                       (std::is_same_v<T, float> &&
                                        detail::is_one_of<Arithmetic, precision::tf32_t, __half, __nv_bfloat16>)),
                "heddle::block::tile_product: Arithmetic must be T, or for float precision::tf32_t or a 16-bit type");
  static_assert((Columns == 64 || Columns == 128 || Columns == 256) && Columns <= max_product_columns<Arithmetic>,
                "heddle::block::tile_product: Columns must be 64, 128 or 256, and at most max_product_columns");

  static constexpr int parts =
      std::is_same_v<Arithmetic, float> ? 3 : 1 + int{std::is_same_v<Arithmetic, precision::tf32_t>};
  using part = std::conditional_t<(parts > 1), __nv_bfloat16, Arithmetic>;
  static constexpr bool uses_wgmma = HEDDLE_HAS_WGMMA != 0 && detail::is_16_bit<part>;
  using slice = accumulator<accumulator_t<T>, 16>;
  using fragment = typename detail::tensor_mma<part>::a_fragment;

 public:
  using real = accumulator_t<T>;                            ///< The type of a sum: double for double, and else float.
  static constexpr int depth = 128 / sizeof(T);             ///< How many terms one product adds to each sum.
  using a_tile = shared_tile<T, 64>;                        ///< One warpgroup's rows of A.
  using b_tile = shared_tile<part, Columns, depth, parts>;  ///< The rows of B, already rounded or split.
  using sums = accumulator<real, Columns>;                  ///< The result, in the warpgroup's registers.

  /// An operand `a` of 64 x depth in the warpgroup's registers, which can serve several products. A new one holds
  /// zeros.
  class a_registers {
   public:
    /// Rounds an accumulator to the arithmetic, and makes it the columns from `first` on. `first` and Width are
    /// multiples of 16, and `first` is a constant once loops are unrolled.
    template <int Width>
    HEDDLE_DEVICE void set(int first, const accumulator<real, Width>& values) {
#pragma unroll
      for (int k = 0; k < Width; k += 16) {
        auto& own = slices_[(first + k) / 16];
        if constexpr (uses_wgmma) {
          split(own, values.template part<16>(k));
          detail::fence_registers(own);
        } else {
          own = values.template part<16>(k);
        }
      }
    }

   private:
    friend tile_product;
    std::conditional_t<uses_wgmma, fragment[parts], slice> slices_[depth / 16] = {};
  };

  /// Whether a product of two shared tiles still runs when start() returns. This depends on the architecture being
  /// compiled, so use it only in device code.
  static constexpr bool is_asynchronous = uses_wgmma && detail::is_16_bit<T>;

  /// Makes this thread's writes to a shared tile visible to the tensor cores. A barrier must follow.
  static HEDDLE_DEVICE void publish() {
    if constexpr (uses_wgmma) detail::fence_async_proxy();
  }

  /// Starts a product. Until it has finished, the tiles must stay as they are, and only further products may use `to`.
  static HEDDLE_DEVICE void start(sums& to, const a_tile& a, const b_tile& b, const product_layout& layout = {}) {
    if constexpr (is_asynchronous) {
      const unsigned a_start = detail::descriptor_start(&a);
      const unsigned b_start = detail::descriptor_start(&b);
      for_layout(layout, [&](auto width, auto b_is_transposed) {
        for_flag(layout.a_is_transposed, [&](auto a_is_transposed) {
          start_from_tiles<width(), a_is_transposed(), b_is_transposed()>(to, a_start, b_start);
        });
      });
    } else if constexpr (uses_wgmma) {
      a_registers loaded;
      loaded.set(0, accumulator<real, depth>::load(a, 0, layout.a_is_transposed));
      start(to, loaded, b, layout);
      if constexpr (parts < 3) wait_for(to);
    } else {
#pragma unroll 1
      for (int k = 0; k < depth; k += 16) multiply_slice(to, slice::load(a, k, layout.a_is_transposed), b, k, layout);
    }
  }

  /// Starts a product whose `a` is in registers, such as another product's sums. `a` too must stay as it is until the
  /// product has finished.
  static HEDDLE_DEVICE void start(sums& to, const a_registers& a, const b_tile& b, const product_layout& layout = {}) {
    if constexpr (!uses_wgmma) {
#pragma unroll
      for (int k = 0; k < depth; k += 16) multiply_slice(to, a.slices_[k / 16], b, k, layout);
    } else if constexpr (parts == 3) {
      // Tensor cores add by truncation, which would bias a long sum, so the running sum stays outside them.
      sums step;
      detail::fence_registers(step);
      start_from_registers(step, a, b, layout);
      wait_for(step);
      to.zip([](real& sum, real term) { sum += term; }, step);
    } else {
      start_from_registers(to, a, b, layout);
    }
  }

  /// Starts the products of `a[i]` and `b[i]` for each i below `steps`, which is from 1 to Steps. Each counts as one
  /// product for finish_earlier().
  template <int Steps>
  static HEDDLE_DEVICE void start(sums& to, const a_registers (&a)[Steps], const b_tile* b, int steps,
                                  bool b_is_transposed) {
    if constexpr (uses_wgmma && parts == 1) {
      const unsigned first = detail::descriptor_start(b);
      for_flag(b_is_transposed, [&](auto is_transposed) {
#pragma unroll
        for (int step = 0; step < Steps && (step == 0 || step < steps); ++step) {
          detail::wgmma_fence();
#pragma unroll
          for (int k = 0; k < depth; k += 16) {
            detail::wgmma<part, Columns, is_transposed()>(
                to.own_, a[step].slices_[k / 16][0].word,
                descriptor<is_transposed()>(first + step * sizeof(b_tile) / 16, k));
          }
          detail::wgmma_commit();
        }
      });
    } else {
#pragma unroll
      for (int step = 0; step < Steps && step < steps; ++step) start(to, a[step], b[step], {false, b_is_transposed});
    }
  }

  /// Waits for all products but the one that was started last.
  static HEDDLE_DEVICE void finish_earlier() {
    if constexpr (uses_wgmma && parts < 3) detail::wgmma_wait<1>();
  }

  /// Waits for all products, after which `to` may be read.
  static HEDDLE_DEVICE void finish([[maybe_unused]] sums& to) {
    if constexpr (uses_wgmma && parts < 3) wait_for(to);
  }

 private:
  template <class Run>
  static HEDDLE_DEVICE void for_flag(bool flag, const Run& run) {
    if (flag) {
      run(cuda::std::true_type{});
    } else {
      run(cuda::std::false_type{});
    }
  }

  /// Calls run(width, b_is_transposed) with constants. A tile at the edge takes an instruction of half the width.
  template <class Run>
  static HEDDLE_DEVICE void for_layout(const product_layout& layout, const Run& run) {
    for_flag(layout.b_is_transposed, [&](auto b_is_transposed) {
      if constexpr (Columns > 64) {
        if (layout.columns <= Columns / 2)
          return run(cuda::std::integral_constant<int, Columns / 2>{}, b_is_transposed);
      }
      return run(cuda::std::integral_constant<int, Columns>{}, b_is_transposed);
    });
  }

  /// Calls visit(part of a, part of b) for the products of one order of magnitude; 0 is the largest.
  template <class Visit>
  static HEDDLE_DEVICE void for_terms(int order, const Visit& visit) {
#pragma unroll
    for (int of_a = 0; of_a < parts; ++of_a) {
      if (of_a <= order) visit(of_a, order - of_a);
    }
  }

  static HEDDLE_DEVICE void split(fragment (&to)[parts], const slice& a) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      unsigned words[parts];
      detail::split_pair<part>(a.own_[2 * i], a.own_[2 * i + 1], words);
#pragma unroll
      for (int each = 0; each < parts; ++each) to[each].word[i] = words[each];
    }
  }

  template <bool IsTransposed>
  static HEDDLE_DEVICE std::uint64_t descriptor(unsigned start, int k, int of_part = 0) {
    constexpr int line_bytes = IsTransposed ? 128 : 2 * depth;
    const int bytes = of_part * int{sizeof(b_tile) / parts} + k * (IsTransposed ? 128 : 2);
    return detail::swizzled_descriptor<line_bytes>(start + bytes / 16, IsTransposed ? 128 * depth : 16);
  }

  static HEDDLE_DEVICE void wait_for(sums& to) {
    detail::wgmma_wait<0>();
#pragma unroll
    for (float& value : to.own_) detail::fence_register(value);
  }

  template <int Width, bool TransposedA, bool TransposedB>
  static HEDDLE_DEVICE void start_from_tiles(sums& to, unsigned a, unsigned b) {
    detail::wgmma_fence();
#pragma unroll
    for (int k = 0; k < depth; k += 16) {
      detail::wgmma<part, Width, TransposedA, TransposedB>(to.own_, descriptor<TransposedA>(a, k),
                                                           descriptor<TransposedB>(b, k));
    }
    detail::wgmma_commit();
  }

  static HEDDLE_DEVICE void start_from_registers(sums& to, const a_registers& a, const b_tile& b,
                                                 const product_layout& layout) {
    const unsigned b_start = detail::descriptor_start(&b);
    for_layout(layout, [&](auto width, auto is_transposed) {
      constexpr int columns = decltype(width)::value;
      constexpr bool transposed = decltype(is_transposed)::value;
      detail::wgmma_fence();
#pragma unroll
      for (int order = parts - 1; order >= 0; --order) {
        for_terms(order, [&](int i, int j) {
#pragma unroll
          for (int k = 0; k < depth; k += 16) {
            detail::wgmma<part, columns, transposed>(to.own_, a.slices_[k / 16][i].word,
                                                     descriptor<transposed>(b_start, k, j));
          }
        });
      }
      detail::wgmma_commit();
    });
  }

  /// Without wgmma, each warp multiplies its own 16 rows, by 16 of the depth at a time.
  static HEDDLE_DEVICE void multiply_slice(sums& to, const slice& a, const b_tile& b, int k,
                                           const product_layout& layout) {
    if constexpr (!detail::has_mma<part>) {
      multiply_plainly(to, a, b, k, layout);
    } else {
      for_flag(layout.b_is_transposed, [&](auto is_transposed) {
#pragma unroll
        for (int first = 0; first < Columns; first += 64) {
          if (first < layout.columns) multiply_panel<decltype(is_transposed)::value>(to, a, b, first, k);
        }
      });
    }
  }

  static HEDDLE_DEVICE auto& eight_columns(sums& all, int first) {
    return reinterpret_cast<real(&)[4]>(all.own_[first / 2]);
  }

  template <bool IsTransposed>
  static HEDDLE_DEVICE void multiply_panel(sums& to, const slice& a, const b_tile& b, int first, int k) {
    if constexpr (std::is_same_v<T, double>) {
      const auto& v = a.own_;
      const detail::double_mma::a_fragment of_a[] = {{v[0], v[2]}, {v[1], v[3]}, {v[4], v[6]}, {v[5], v[7]}};
#pragma unroll
      for (int n = first; n < first + 64; n += 8) {
        double of_b[4];
        load_doubles<IsTransposed>(of_b, b, n + detail::thread_id() % 32 / 4);
        detail::double_mma::multiply(eight_columns(to, n), of_a, of_b);
      }
    } else {
      fragment of_a[parts];
      split(of_a, a);
#pragma unroll
      for (int n = first; n < first + 64; n += 16) multiply_16_columns<IsTransposed>(to, of_a, b, n, k);
    }
  }

  /// The elements of a row of b that meet this lane's columns of a slice.
  template <bool IsTransposed>
  static HEDDLE_DEVICE void load_doubles(double (&to)[4], const b_tile& b, int row) {
    if constexpr (IsTransposed) {
#pragma unroll
      for (int i = 0; i < 4; ++i) to[i] = b(row, slice::column_of(i / 2 * 4 + i % 2), true);
    } else {
      // Adjacent rows take their halves in opposite order, which keeps them in different banks.
      const bool is_odd = detail::thread_id() / 4 % 2 != 0;
      const auto one = reinterpret_cast<const double2&>(b(row, slice::column_of(0) + (is_odd ? 8 : 0)));
      const auto other = reinterpret_cast<const double2&>(b(row, slice::column_of(0) + (is_odd ? 0 : 8)));
      to[0] = is_odd ? other.x : one.x;
      to[1] = is_odd ? other.y : one.y;
      to[2] = is_odd ? one.x : other.x;
      to[3] = is_odd ? one.y : other.y;
    }
  }

  template <bool IsTransposed>
  static HEDDLE_DEVICE void multiply_16_columns(sums& to, const fragment (&a)[parts], const b_tile& b, int n, int k) {
    using mma = detail::tensor_mma<part>;
    const int lane = detail::thread_id() % 32;
    const int row = n + lane / 16 * 8 + (IsTransposed ? 0 : lane % 8);
    k += lane / 8 % 2 * 8 + (IsTransposed ? lane % 8 : 0);
    typename mma::b_fragment of_b[parts][2];
#pragma unroll
    for (int j = 0; j < parts; ++j) {
      auto& [low, high] = of_b[j];
      const part* from = &b(row, k, IsTransposed, j);
      if constexpr (IsTransposed) {
        detail::load_transposed_matrices(low.word[0], low.word[1], high.word[0], high.word[1], from);
      } else {
        detail::load_matrices(low.word[0], low.word[1], high.word[0], high.word[1], from);
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      auto& sum = eight_columns(to, n + 8 * half);
      float step[4] = {};
#pragma unroll
      for (int order = parts - 1; order >= 0; --order) {
        for_terms(order, [&](int i, int j) { mma::multiply(parts == 3 ? step : sum, a[i], of_b[j][half]); });
      }
      if constexpr (parts == 3) {
#pragma unroll
        for (int i = 0; i < 4; ++i) sum[i] += step[i];
      }
    }
  }

  static HEDDLE_DEVICE void multiply_plainly(sums& to, const slice& a, const b_tile& b, int first_k,
                                             const product_layout& layout) {
#pragma unroll 1
    for (int k = 0; k < 16; ++k) {
      real of_a[2];
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const real* v = a.own_ + 2 * r;
        const real low = k % 2 == 0 ? v[0] : v[1];
        const real high = k % 2 == 0 ? v[4] : v[5];
        of_a[r] = warp::permute<4>(k < 8 ? low : high, k % 8 / 2);
      }
#pragma unroll
      for (int i = 0; i < Columns / 2; ++i) {
        real of_b = 0;
#pragma unroll
        for (int j = parts - 1; j >= 0; --j) {
          of_b += convert<real>(b(sums::column_of(i), first_k + k, layout.b_is_transposed, j));
        }
        to.own_[i] += of_a[i / 2 % 2] * of_b;
      }
    }
  }
};

}  // namespace heddle::block
