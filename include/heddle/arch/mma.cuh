#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/math.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/precision.cuh>

// A warp's c[16, 8] += a[16, k] * b[8, k]^T, where k is 32 bytes of T and a and b lie in shared memory with rows
// `pitch` elements apart. Lane 4g + t holds c[g][2t], c[g][2t + 1], c[g + 8][2t] and c[g + 8][2t + 1].
// Each `mma<Arithmetic>` has the same members; b is loaded two tiles, so 16 rows, at a time.

namespace heddle::detail {

/// Without tensor cores: a fragment is only where its rows lie.
template <class T>
struct plain_mma {
  using real = accumulator_t<T>;
  struct a_fragment {
    const T* rows[2];
  };
  using b_fragment = a_fragment;

  static HEDDLE_DEVICE void load_a(a_fragment& a, const T* tile, int pitch) {
    a = {{tile + lane_id() / 4 * pitch, tile + (lane_id() / 4 + 8) * pitch}};
  }

  static HEDDLE_DEVICE void load_b(b_fragment& first, b_fragment& second, const T* tile, int pitch) {
    const T* own = tile + lane_id() % 4 * 2 * pitch;
    first = {{own, own + pitch}};
    second = {{own + 8 * pitch, own + 9 * pitch}};
  }

  static HEDDLE_DEVICE void multiply(real (&c)[4], const a_fragment& a, const b_fragment& b) {
#pragma unroll 1
    for (int k = 0; k < 2 * packet_size<T>; ++k) {
#pragma unroll
      for (int i = 0; i < 4; ++i) c[i] += convert<real>(a.rows[i / 2][k]) * convert<real>(b.rows[i % 2][k]);
    }
  }
};

/// Four 8 x 16-byte matrices; lane 8m + r names row r of matrix m.
HEDDLE_DEVICE void load_matrices(unsigned& m0, unsigned& m1, unsigned& m2, unsigned& m3, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3)
               : "r"(shared_address(row))
               : "memory");
}

/// The same, with each matrix of 16-bit elements transposed.
HEDDLE_DEVICE void load_transposed_matrices(unsigned& m0, unsigned& m1, unsigned& m2, unsigned& m3, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3)
               : "r"(shared_address(row))
               : "memory");
}

#if __CUDA_ARCH__ >= 900
constexpr bool has_store_matrices = true;
#else
constexpr bool has_store_matrices = false;
#endif

/// The reverse of load_matrices, or of load_transposed_matrices.
template <bool IsTransposed = false>
HEDDLE_DEVICE void store_matrices([[maybe_unused]] void* row, [[maybe_unused]] const unsigned (&m)[4]) {
#if __CUDA_ARCH__ >= 900
#define HEDDLE_STORE(mode)                                                                                            \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" mode ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)), \
               "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3])                                                             \
               : "memory")
  if constexpr (IsTransposed) {
    HEDDLE_STORE(".trans");
  } else {
    HEDDLE_STORE("");
  }
#undef HEDDLE_STORE
#else
  __trap();
#endif
}

/// One instruction on 16-bit or TF32 operands, whose fragments lie alike when counted in bytes.
template <class T>
struct tensor_mma {
  struct a_fragment {
    unsigned word[4];
  };
  struct b_fragment {
    unsigned word[2];
  };

  static HEDDLE_DEVICE void load_a(a_fragment& a, const T* tile, int pitch) {
    const int lane = lane_id();
    load_matrices(a.word[0], a.word[1], a.word[2], a.word[3], tile + lane % 16 * pitch + lane / 16 * packet_size<T>);
  }

  static HEDDLE_DEVICE void load_b(b_fragment& first, b_fragment& second, const T* tile, int pitch) {
    const int lane = lane_id();
    load_matrices(first.word[0], first.word[1], second.word[0], second.word[1],
                  tile + (lane % 8 + lane / 16 * 8) * pitch + lane / 8 % 2 * packet_size<T>);
  }

  /// c += a * b, for operands that are each a head plus a tail. Tail times tail is negligible.
  static HEDDLE_DEVICE void multiply_split(float (&c)[4], const a_fragment& a_head, const a_fragment& a_tail,
                                           const b_fragment& b_head, const b_fragment& b_tail) {
    // Tensor cores add by truncation, which would bias a long sum, so the running sum stays outside them.
    float step[4] = {};
    multiply(step, a_tail, b_head);
    multiply(step, a_head, b_tail);
    multiply(step, a_head, b_head);
#pragma unroll
    for (int i = 0; i < 4; ++i) c[i] += step[i];
  }

  static HEDDLE_DEVICE void multiply(float (&c)[4], const a_fragment& a, const b_fragment& b) {
#define HEDDLE_MMA(shape_and_types)                                                                          \
  asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                                       \
      : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.word[0]), "r"(b.word[1]))
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<T, __half>) {
      HEDDLE_MMA("m16n8k16.row.col.f32.f16.f16.f32");
    } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
      HEDDLE_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    } else {
      HEDDLE_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    }
#else
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a.word[2 * half]), "r"(a.word[2 * half + 1]), "r"(b.word[half]));
    }
#endif
#undef HEDDLE_MMA
  }
};

/// Tensor cores ignore the bits that TF32 lacks, so operands are rounded first.
struct rounded_tf32_mma : tensor_mma<float> {
  static HEDDLE_DEVICE void load_a(a_fragment& a, const float* tile, int pitch) {
    tensor_mma::load_a(a, tile, pitch);
    round(a.word);
  }

  static HEDDLE_DEVICE void load_b(b_fragment& first, b_fragment& second, const float* tile, int pitch) {
    tensor_mma::load_b(first, second, tile, pitch);
    round(first.word);
    round(second.word);
  }

 private:
  template <int N>
  static HEDDLE_DEVICE void round(unsigned (&words)[N]) {
#pragma unroll
    for (unsigned& word : words) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
  }
};

/// Float accuracy from three TF32 products.
struct split_tf32_mma {
  using tf32 = tensor_mma<float>;
  struct a_fragment {
    tf32::a_fragment head, tail;
  };
  struct b_fragment {
    tf32::b_fragment head, tail;
  };

  static HEDDLE_DEVICE void load_a(a_fragment& a, const float* tile, int pitch) {
    tf32::load_a(a.head, tile, pitch);
    split(a.head.word, a.tail.word);
  }

  static HEDDLE_DEVICE void load_b(b_fragment& first, b_fragment& second, const float* tile, int pitch) {
    tf32::load_b(first.head, second.head, tile, pitch);
    split(first.head.word, first.tail.word);
    split(second.head.word, second.tail.word);
  }

  static HEDDLE_DEVICE void multiply(float (&c)[4], const a_fragment& a, const b_fragment& b) {
    tf32::multiply_split(c, a.head, a.tail, b.head, b.tail);
  }

 private:
  template <int N>
  static HEDDLE_DEVICE void split(unsigned (&head)[N], unsigned (&tail)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const tf32_parts parts(__uint_as_float(head[i]));
      head[i] = __float_as_uint(parts.head);
      tail[i] = __float_as_uint(parts.tail);
    }
  }
};

struct double_mma {
  struct a_fragment {
    double top, bottom;
  };
  using b_fragment = double;

  static HEDDLE_DEVICE void load_a(a_fragment& a, const double* tile, int pitch) {
    load_b(a.top, a.bottom, tile, pitch);
  }

  static HEDDLE_DEVICE void load_b(double& first, double& second, const double* tile, int pitch) {
    const double* own = tile + lane_id() / 4 * pitch + lane_id() % 4;
    first = own[0];
    second = own[8 * pitch];
  }

  static HEDDLE_DEVICE void multiply(double (&c)[4], const a_fragment& a, double b) {
    multiply_8x8(c[0], c[1], a.top, b);
    multiply_8x8(c[2], c[3], a.bottom, b);
  }

  /// Four such products. On Hopper, only this longer instruction runs at the full rate.
  static HEDDLE_DEVICE void multiply(double (&c)[4], const a_fragment (&a)[4], const double (&b)[4]) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, "
        "{%12, %13, %14, %15}, {%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0].top), "d"(a[0].bottom), "d"(a[1].top), "d"(a[1].bottom), "d"(a[2].top), "d"(a[2].bottom),
          "d"(a[3].top), "d"(a[3].bottom), "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
#else
#pragma unroll
    for (int i = 0; i < 4; ++i) multiply(c, a[i], b[i]);
#endif
  }

  static HEDDLE_DEVICE void multiply_8x8(double& c0, double& c1, double a, double b) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c0), "+d"(c1)
        : "d"(a), "d"(b));
  }
};

/// c[16, 8] += a[16, 8] * b[8, 8]^T, of doubles or of TF32 values. Lane 4g + t holds two columns of rows g and g + 8 of
/// a, column by column, and the same two of row g of b.
template <class Real>
HEDDLE_DEVICE void multiply_16x8x8(Real (&c)[4], const Real (&a)[4], const Real (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Real, float>) {
    const auto bits = [](float value) { return __float_as_uint(value); };
    tensor_mma<float>::multiply(c, {{bits(a[0]), bits(a[1]), bits(a[2]), bits(a[3])}}, {{bits(b[0]), bits(b[1])}});
  } else {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
    double_mma::multiply(c, {a[0], a[1]}, b[0]);
    double_mma::multiply(c, {a[2], a[3]}, b[1]);
#endif
  }
#else
#pragma unroll 1
  for (int t = 0; t < 4; ++t) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      c[i % 4] +=
          __shfl_sync(all_lanes, a[i / 2], t, 4) * __shfl_sync(all_lanes, b[i / 4], lane_id() % 4 * 8 + i % 2 * 4 + t);
    }
  }
#endif
}

#if __CUDA_ARCH__ >= 800
template <class T>
constexpr bool has_mma = true;

template <class Arithmetic>
struct mma : tensor_mma<Arithmetic> {};
template <>
struct mma<precision::tf32_t> : rounded_tf32_mma {};
template <>
struct mma<float> : split_tf32_mma {};
template <>
struct mma<double> : double_mma {};
#else
template <class T>
constexpr bool has_mma = std::is_same_v<T, __half>;

template <class Arithmetic>
struct mma : plain_mma<operand_t<Arithmetic>> {};
template <>
struct mma<__half> : tensor_mma<__half> {};
#endif

}  // namespace heddle::detail
