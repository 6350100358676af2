#pragma once

#include <cuda/std/utility>

#include <heddle/detail/sparse/driver.cuh>
#include <heddle/detail/sparse/head_set.cuh>
#include <heddle/functors/sparse_problems.cuh>

// Sums over the features of each head of an edge, such as dot products. Adjacent lanes hold a head, or one chunk of a
// head that is too wide for a warp.

namespace heddle::detail {

struct head_layout {
  index_t heads;
  int lanes;       ///< for a chunk
  index_t chunks;  ///< of a head, that have lanes of their own
  divisor by_chunks;
  bool is_chunked;

  /// For sums over `summed` features, of which `held` each need a lane that keeps a state or writes a result.
  head_layout(call& call, index_t heads, index_t summed, index_t held, int items)
      : heads(heads),
        lanes(lanes_to_cover(ceil_div<index_t>(larger(summed, held), items))),
        chunks(larger<index_t>(ceil_div<index_t>(held, lanes * items), 1)),
        by_chunks(chunks),
        is_chunked(larger(summed, held) > index_t{warp_size} * items) {
    call.require(larger(heads, chunks) <= INT32_MAX, "there are too many heads or features");
  }

  /// Of a fold in which each lane has one state.
  [[nodiscard]] fold_shape shape() const {
    const index_t width = heads * chunks * lanes;
    return {width, lanes_to_cover(width), lanes};
  }
};

/// The arguments of a fold whose lanes are head_lanes.
template <class Problem>
struct with_layout {
  Problem problem;
  head_layout layout;
};

/// A lane's place in a head_layout. One past the last head repeats that head's work, and must write nothing.
template <int Items, bool Packed>
class head_lane {
 public:
  using slice = thread::feature_slice<Items, Packed>;
  template <class T>
  using reader = typename slice::template reader<T>;

  HEDDLE_DEVICE head_lane(const head_layout& layout, const thread::feature_slice<1, false>& own) : layout_(layout) {
    const auto [head, chunk] = layout.by_chunks.divide(own.feature(0) >> (__ffs(layout.lanes) - 1));
    exists_ = head < layout.heads;
    head_ = static_cast<unsigned>(smaller(head, layout.heads - 1));
    chunk_ = static_cast<unsigned>(chunk);
  }

  [[nodiscard]] HEDDLE_DEVICE bool exists() const { return exists_; }
  [[nodiscard]] HEDDLE_DEVICE index_t head() const { return head_; }

  /// Whether it is the one that writes what its head has one of.
  [[nodiscard]] HEDDLE_DEVICE bool leads() const {
    return exists_ && chunk_ == 0 && (thread_id() & (layout_.lanes - 1)) == 0;
  }

  [[nodiscard]] HEDDLE_DEVICE slice part_of(index_t features) const { return {layout_.lanes, chunk_, features}; }

  template <class T>
  [[nodiscard]] HEDDLE_DEVICE reader<T> reader_of(const head_set<const T>& rows) const {
    return {part_of(rows.features()), rows.of_head(head_)};
  }

  /// Writes this lane's part of a row, unless the view was left out.
  template <class T, class Real>
  HEDDLE_DEVICE void store(const head_set<T>& to, index_t row, const Real (&values)[Items]) const {
    if (exists_ && to.first.data != nullptr) part_of(to.features()).store(to.of_head(head_), row, values);
  }

  /// Calls visit(i, place) for an edge's items. A packed lane that has none visits some others' instead.
  template <class Edge, class Visit>
  HEDDLE_DEVICE void for_each_place(const slice& part, const Edge& at, Visit visit) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      if (!Packed && !part.has(i)) continue;
      visit(i, edge_place{at.row, at.column, at.edge, head_, part.has(i) ? part.feature(i) : i});
    }
  }

  /// This lane's part of the sum of term(a[i], b[i], place).
  template <class Real, class Edge, class A, class B, class Term>
  [[nodiscard]] HEDDLE_DEVICE Real sum_of(const slice& part, const Edge& at, const A& a, const B& b,
                                          const Term& term) const {
    Real sum = 0;
    if (at.is_good()) {
      for_each_place(part, at, [&](int i, const edge_place& place) {
        sum += term(convert<Real>(a[i]), convert<Real>(b[i]), place);
      });
    }
    return part.has(0) ? sum : Real{0};
  }

  /// Adds this lane's parts of those sums over a[row] and b[column], for all chunks but its own.
  template <class Real, class Batch, class A, class B, class Term>
  HEDDLE_DEVICE void add_other_chunks(Real* sums, const Batch& edges, const head_set<const A>& a,
                                      const head_set<const B>& b, const Term& term) const {
    constexpr int chunk_features = warp_size * Items;
    if (!layout_.is_chunked) return;
#pragma unroll 1
    for (index_t chunk = 0; chunk * chunk_features < a.features(); ++chunk) {
      if (chunk == chunk_) continue;
      const slice part(warp_size, chunk, a.features());
      const reader<A> of_row(part, a.of_head(head_));
      const reader<B> of_column(part, b.of_head(head_));
      const auto loaded = edges.template load<false>(
          [&](const auto& at) { return cuda::std::pair{of_row(at.row), of_column(at.column)}; });
#pragma unroll
      for (int e = 0; e < Batch::size; ++e)
        sums[e] += sum_of<Real>(part, edges[e], loaded[e].first, loaded[e].second, term);
    }
  }

  /// Turns the lanes' parts into whole sums. All 32 lanes call.
  template <class Real, int N>
  HEDDLE_DEVICE void add_lanes(Real (&sums)[N]) const {
    warp::all_sum(sums, warp::lane_group{layout_.lanes});
  }

 private:
  const head_layout& layout_;
  unsigned head_, chunk_;
  bool exists_;
};

}  // namespace heddle::detail
