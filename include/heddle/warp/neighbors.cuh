#pragma once

#include <heddle/arch/shared_address.cuh>
#include <heddle/thread/neighbors.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::warp {

/// Finds the neighbours within a cutoff of 32 queries at once, and hands them over in batches. Between batches, the
/// lanes may work together or narrow their cutoffs. If you need neither, heddle::warp::for_each_neighbor is simpler.
///
/// All 32 lanes call run(), each with a query and a cutoff of its own. A lane with nothing to do passes a
/// default-constructed query. Each warp needs its own `storage` in shared memory, which is free again on return. There
/// is no barrier beyond the warp.
///
/// The lanes walk the index together, and each tests the points that are near any of them. So the search is fastest for
/// queries that lie close together, such as adjacent places of the index.
///
/// @tparam Real The type of the index's coordinates.
///
/// ```cpp
/// #include <heddle/warp/neighbors.cuh>
///
/// // The distance from each point of the index to the nearest other within 5, in blocks of 128 threads.
/// __global__ void nearest_other(heddle::spatial_index<float> index, float* distances) {
///   using search = heddle::warp::radius_search<float>;
///   __shared__ search::storage shared[4];
///   const heddle::index_t place = heddle::index_t{blockIdx.x} * 128 + threadIdx.x;
///   float least = INFINITY;
///   search::run(shared[threadIdx.x / 32], index, index.query_at(place), 5.F, [&](const search::batch& batch) {
///     batch.for_each([&](const heddle::neighbor<float>& near) {
///       if (near.place != place) least = fminf(least, near.squared_distance);
///     });
///     batch.narrow(least);
///   });
///   if (place < index.size()) distances[index.index_at(place)] = sqrtf(least);
/// }
/// ```
template <class Real>
class radius_search {
  using tree_type = detail::index_tree<Real>;
  using point = detail::indexed_point<Real>;
  static constexpr int ring = 2 * detail::warp_size;

 public:
  /// The slots of a batch, each of which holds at most one candidate.
  static constexpr int batch_size = 16;

  /// The shared memory of one warp.
  class storage {
    friend radius_search;
    point points[ring];
    int places[ring];
  };

  /// Up to batch_size points that may be neighbours of some of the warp's queries. They come from one set and one
  /// periodic image, and are the same in all lanes. A batch is valid only during the call that receives it.
  class batch {
   public:
    /// Calls `visit(neighbor)` in each lane for the candidates that lie within its cutoff. All 32 lanes call, and
    /// `visit` may not wait for other lanes.
    template <class Visit>
    HEDDLE_DEVICE void for_each(const Visit& visit) const {
      for_each_slot([&](int /*slot*/, const neighbor<Real>& near) { visit(near); });
    }

    /// Returns, in each lane, a bit for each slot whose candidate lies within its cutoff and passes `keeps(neighbor)`.
    /// All 32 lanes call, and `keeps` may not wait for other lanes.
    template <class Keeps>
    HEDDLE_DEVICE unsigned select(const Keeps& keeps) const {
      unsigned slots = 0;
      for_each_slot([&](int slot, const neighbor<Real>& near) {
        if (keeps(near)) slots |= 1U << slot;
      });
      return slots;
    }

    /// The row of q that a slot holds, such as one that select() named.
    [[nodiscard]] HEDDLE_DEVICE int index_in(int slot) const {
      return search_.shared_.points[search_.first_ + slot].index;
    }

    /// Shrinks this lane's cutoff for the rest of the search to the root of `squared_distance`. A negative value ends
    /// its search, and one beyond its cutoff changes nothing. All 32 lanes call.
    HEDDLE_DEVICE void narrow(Real squared_distance) const {
      search_.bound_ = std::fmin(search_.bound_, squared_distance);
      search_.widest_ = greatest(search_.bound_);
    }

    /// The periodic image that the candidates come from: the `image` of each of their heddle::neighbor values.
    [[nodiscard]] HEDDLE_DEVICE const cell_shift& image() const { return image_.shift; }

    /// Whether this is the last batch of its image and set, and so the last chance to recall() their neighbours.
    [[nodiscard]] HEDDLE_DEVICE bool ends_image() const { return ends_image_; }

    /// Works out again the neighbour that for_each() gave `query` for a place in this image. A list of neighbours
    /// therefore need only keep their places. Any lane may call, for any lane's query.
    [[nodiscard]] HEDDLE_DEVICE neighbor<Real> recall(const spatial_query<Real>& query, int place) const {
      return image_.pair(query.position, image_.moved(search_.tree_.points[place]), place);
    }

   private:
    friend radius_search;
    HEDDLE_DEVICE batch(radius_search& search, const detail::periodic_image<Real>& image, bool ends_image)
        : search_(search), image_(image), ends_image_(ends_image) {}

    template <class Visit>
    HEDDLE_DEVICE void for_each_slot(const Visit& visit) const {
      constexpr int at_once = 4;  // loads that go ahead of what visit() may store
#pragma unroll
      for (int first = 0; first < batch_size; first += at_once) {
        neighbor<Real> found[at_once];
#pragma unroll
        for (int n = 0; n < at_once; ++n) {
          const int at = search_.first_ + first + n;
          found[n] = image_.pair(search_.position_, point(search_.shared_.points[at]), search_.shared_.places[at]);
        }
#pragma unroll
        for (int n = 0; n < at_once; ++n) {
          if (found[n].squared_distance <= search_.bound_) visit(first + n, found[n]);
        }
        __syncwarp();
      }
    }

    radius_search& search_;
    const detail::periodic_image<Real>& image_;
    bool ends_image_;
  };

  /// Calls `take(batch)` in all 32 lanes together, until each lane has been given all its neighbours. They come in the
  /// order in which heddle::radius_neighbors lists them.
  ///
  /// @return False in a lane whose cutoff spans more than heddle::max_images images of the cell. That lane gets no
  ///   neighbours.
  template <class Take>
  static HEDDLE_DEVICE bool run(storage& shared, const spatial_index<Real>& index, const spatial_query<Real>& query,
                                Real cutoff, const Take& take) {
    const Real bound = detail::squared_cutoff(cutoff);
    bool waits = detail::can_have_neighbors(query, cutoff);
    bool is_within_limit = true;
#pragma unroll 1
    for (unsigned left = 0; (left = __ballot_sync(detail::all_lanes, int{waits})) != 0;) {
      const int number = permute(query.set, __ffs(static_cast<int>(left)) - 1);
      const detail::indexed_set& set = detail::index_access::tree(index).sets[number];
      bool takes_part = comes_before_jump(waits && query.set == number, query.position, bound);
      waits = waits && !takes_part;
      detail::image_range images;
      if (takes_part) takes_part = is_within_limit = images.cover(set.cell, query.position, cutoff);
      if (set.places.first >= set.places.end) continue;
      radius_search search(shared, detail::index_access::tree(index), set.places, query.position,
                           takes_part ? bound : -1);
      images = set.cell.repeats() ? of_all_lanes(images) : detail::image_range{{}, {}};
#pragma unroll 1
      for (cell_shift shift = images.low; images.holds(shift); images.advance(shift)) {
        search.walk(detail::periodic_image<Real>(set.cell, shift), take);
      }
    }
    return is_within_limit;
  }

 private:
  HEDDLE_DEVICE radius_search(storage& shared, const tree_type& tree, detail::place_range places,
                              const Real (&position)[3], Real bound)
      : shared_(detail::with_held_address(shared)),
        tree_(tree),
        places_(places),
        position_(position),
        bound_(bound),
        widest_(greatest(bound)),
        top_(tree.height_over(places)) {
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      low_[k] = -greatest(bound >= 0 ? -position[k] : -detail::infinity<Real>);
      high_[k] = greatest(bound >= 0 ? position[k] : -detail::infinity<Real>);
    }
    const Real diagonal[] = {high_[0] - low_[0], high_[1] - low_[1], high_[2] - low_[2]};
    is_compact_ = detail::every_lane(bound < 0 || detail::sum_of_squares(diagonal) <= 16 * bound);
  }

  /// Where the curve jumps, the lanes on either side are better off with searches of their own.
  static HEDDLE_DEVICE bool comes_before_jump(bool takes_part, const Real (&position)[3], Real bound) {
    const unsigned lanes = __ballot_sync(detail::all_lanes, int{takes_part});
    Real step[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) step[k] = position[k] - permute(position[k], detail::lane_id() - 1);
    const bool follows = ((lanes & lanes << 1) >> detail::lane_id() & 1) != 0;
    const Real length = follows ? detail::sum_of_squares(step) : 0;
    const Real most = std::fmax(all_sum(length) / 3, 16 * bound);
    const unsigned jumps = __ballot_sync(detail::all_lanes, int{follows && length > most});
    return takes_part && (jumps & ((2U << detail::lane_id()) - 1)) == 0;
  }

  static HEDDLE_DEVICE Real greatest(Real own) {
    // all_reduce puts its operands in order, which takes a register that nearest_in_index's kernel cannot spare.
#pragma unroll
    for (int bit = detail::warp_size / 2; bit > 0; bit /= 2)
      own = std::fmax(own, __shfl_xor_sync(detail::all_lanes, own, bit));
    return own;
  }

  static HEDDLE_DEVICE detail::image_range of_all_lanes(detail::image_range own) {
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      own.low[k] = all_min(own.low[k]);
      own.high[k] = ~all_min(~own.high[k]);
    }
    return own;
  }

  /// A vote for each of 32 sibling nodes that comes near the box of the queries.
  [[nodiscard]] HEDDLE_DEVICE unsigned near_nodes(const detail::periodic_image<Real>& image, int height,
                                                  int first) const {
    const bool exists = tree_.covers_any(height, first + detail::lane_id(), places_);
    const detail::bounding_box<Real> own =
        tree_.box(height, exists ? first + detail::lane_id() : places_.first >> tree_type::bits * height);
    unsigned votes =
        __ballot_sync(detail::all_lanes, int{exists} & int{image.gap(low_, high_, own.low, own.high) <= widest_});
    if (is_compact_) return votes;
    // Most of such a box is far from every query.
#pragma unroll 1
    for (unsigned left = votes; left != 0; left &= left - 1) {
      const int lane = __ffs(static_cast<int>(left)) - 1;
      const detail::bounding_box<Real> box = permute(own, lane);
      if (!detail::any_lane(image.gap(position_, position_, box.low, box.high) <= bound_)) votes ^= 1U << lane;
    }
    return votes;
  }

  /// Depth first. Lane h keeps the votes that are left at height h.
  template <class Take>
  HEDDLE_DEVICE void walk(const detail::periodic_image<Real>& image, const Take& take) {
    // It starts from a parent of the top nodes.
    int height = top_ + 1;
    int first = places_.first >> tree_type::bits * top_ >> tree_type::bits;
    unsigned votes = 1U << first % tree_type::fan_out;
    first &= -tree_type::fan_out;
    unsigned saved = 0;
    const auto next_node = [&] {
      const int node = first + __ffs(static_cast<int>(votes)) - 1;
      votes &= votes - 1;
      return node * tree_type::fan_out;
    };
    // One place calls take(), since it is inlined.
#pragma unroll 1
    do {
#pragma unroll 1
      while (staged_ <= batch_size) {
        if (votes == 0) {
          if (height >= top_) break;
          votes = permute(saved, ++height);
          first = first >> tree_type::bits & -tree_type::fan_out;
        } else if (height > 1) {
          first = next_node();
          if (detail::lane_id() == height) saved = votes;
          votes = near_nodes(image, --height, first);
        } else {
#pragma unroll 1
          do {
            stage(image, next_node() + detail::lane_id());
          } while (votes != 0 && staged_ <= batch_size);
        }
      }
      if (staged_ == 0) return;
      if (staged_ <= detail::lane_id() && detail::lane_id() < batch_size) {
        point nowhere{};
        nowhere.position[0] = detail::not_a_number<Real>;
        shared_.points[first_ + detail::lane_id()] = nowhere;
      }
      __syncwarp();
      take(batch(*this, image, staged_ <= batch_size));
      __syncwarp();
      first_ = (first_ + batch_size) % ring;
      staged_ = detail::larger(staged_ - batch_size, 0);
    } while (staged_ > 0);
  }

  /// Each lane takes a point of a leaf, and keeps it if it comes near the box of the queries.
  HEDDLE_DEVICE void stage(const detail::periodic_image<Real>& image, int place) {
    const point own = image.moved(point(tree_.points[detail::smaller(place, places_.end - 1)]));
    const Real gap = image.gap(low_, high_, own);
    const bool is_near = (int{gap <= widest_} & int{places_.first <= place} & int{place < places_.end}) != 0;
    const unsigned votes = __ballot_sync(detail::all_lanes, int{is_near});
    const unsigned slot = (first_ + staged_ + __popc(votes & cuda::ptx::get_sreg_lanemask_lt())) % unsigned{ring};
    if (is_near) {
      shared_.points[slot] = own;
      shared_.places[slot] = place;
    }
    staged_ += __popc(votes);
  }

  storage& shared_;
  const tree_type& tree_;
  detail::place_range places_;
  const Real (&position_)[3];
  Real bound_, widest_;
  Real low_[3] = {}, high_[3] = {};
  int top_;
  bool is_compact_ = false;  ///< whether the box of the queries is within a few cutoffs of each
  unsigned first_ = 0;       ///< of the ring's next batch
  int staged_ = 0;
};

/// Calls `visit(neighbor)` in each lane for each point of an index that lies at most `cutoff` from that lane's query.
/// In a periodic cell, it is called for each such image of a point. This is heddle::warp::radius_search without the
/// batches.
///
/// All 32 lanes call, each with a query and a cutoff of its own. A lane with nothing to do passes a default-constructed
/// query. Each warp needs its own storage in shared memory, which is free again on return. There is no barrier beyond
/// the warp.
///
/// @tparam Real The type of the index's coordinates.
/// @tparam Visit A function of a `const heddle::neighbor<Real>&`. It may not wait for other lanes.
/// @return False in a lane whose cutoff spans more than heddle::max_images images of the cell. That lane visits
///   nothing.
///
/// ```cpp
/// #include <heddle/warp/neighbors.cuh>
///
/// // A density at each point of the index, with a thread for each point, in blocks of 128.
/// __global__ void densities(heddle::spatial_index<float> index, float* density) {
///   __shared__ heddle::warp::radius_search<float>::storage shared[4];
///   const heddle::index_t place = heddle::index_t{blockIdx.x} * 128 + threadIdx.x;
///   float sum = 0;
///   heddle::warp::for_each_neighbor(shared[threadIdx.x / 32], index, index.query_at(place), 5.F,
///                                   [&](const heddle::neighbor<float>& near) { sum += expf(-near.squared_distance);
///                                   });
///   if (place < index.size()) density[index.index_at(place)] = sum;
/// }
/// ```
template <class Real, class Visit>
HEDDLE_DEVICE bool for_each_neighbor(typename radius_search<Real>::storage& shared, const spatial_index<Real>& index,
                                     const spatial_query<Real>& query, accumulator_t<Real> cutoff, const Visit& visit) {
  return radius_search<Real>::run(shared, index, query, cutoff, [&](const auto& batch) { batch.for_each(visit); });
}

}  // namespace heddle::warp
