#pragma once

#include <heddle/arch/shared_address.cuh>
#include <heddle/warp/nearest_in_index.cuh>
#include <heddle/warp/neighbors.cuh>

// The nearest points of 32 queries that lie close together, from one search within a guessed radius. A lane that finds
// enough points inside that radius has its exact result. That costs a fraction of a search for each query.

namespace heddle::detail {

/// A binary heap for each lane, in shared memory, with the greatest on top. It starts full of empty items.
template <class Real>
class lane_heaps {
 public:
  using item = warp::candidate<Real>;

  HEDDLE_DEVICE lane_heaps(item* shared, int count) : own_(shared + lane_id()), count_(count) {
#pragma unroll 1
    for (int place = 0; place < count; ++place) at(place) = {};
  }

  [[nodiscard]] HEDDLE_DEVICE const item& greatest() const { return greatest_; }

  HEDDLE_DEVICE void offer(const item& next) {
    if (next < greatest_) replace_greatest(next);
  }

  /// Empties the heap into write(place, item), from the last place to the first.
  template <class Write>
  HEDDLE_DEVICE void drain(const Write& write) {
#pragma unroll 1
    while (count_ > 0) {
      write(--count_, greatest_);
      replace_greatest(at(count_));
    }
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE item& at(int place) const { return own_[place * warp_size]; }

  HEDDLE_DEVICE void replace_greatest(item next) {
    int place = 0;
#pragma unroll 1
    for (int child = 1; child < count_; child = 2 * place + 1) {
      const item left = at(child);
      const item right = at(smaller(child + 1, count_ - 1));
      const bool goes_right = left < right;
      const item greater = goes_right ? right : left;
      if (!(next < greater)) break;
      at(place) = greater;
      place = child + int{goes_right};
    }
    at(place) = next;
    greatest_ = at(0);
  }

  item* own_;
  int count_;
  item greatest_;
};

/// All 32 lanes call each member. The metric sums squares.
template <class Real, class Metric>
class joint_search {
  using search = warp::radius_search<Real>;
  using item = warp::candidate<Real>;
  static constexpr int queue_size = 2 * search::batch_size;
  static constexpr Real room = 1 + 64 * std::numeric_limits<Real>::epsilon();  ///< for rounding

 public:
  /// A warp's shared memory is this, and then 32 items for each neighbour.
  struct storage {
    typename search::storage of_search;
    int places[queue_size][warp_size];  ///< each lane's queue, which lets the lanes work on their heaps together
  };

  /// A sum of squares above this gives a distance above `value`.
  static HEDDLE_DEVICE Real squares_for(const Metric& metric, Real value) {
    const Real squares = std::is_same_v<Metric, euclidean> ? value * value : value / metric.finish(Real{1});
    return std::fmax(squares * room - first_sum<Real>(metric), 4 * plain_range<Real>::min_sum);
  }

  /// The budget counts rounds of work on the heaps, of which a batch is worth three.
  HEDDLE_DEVICE joint_search(storage& shared, int count, int budget)
      : shared_(shared), heaps_(reinterpret_cast<item*>(&shared + 1), count), budget_(budget) {}

  /// Returns whether this lane's result is whole.
  template <class Keeps>
  HEDDLE_DEVICE bool run(const spatial_index<Real>& index, const spatial_query<Real>& query, Real squared_radius,
                         const Metric& metric, const Keeps& keeps) {
    const distances_from<Real, Metric> distance(query.position, metric);
    shared_stack<warp_size> queue(&shared_.places[0][lane_id()]);
    const auto shorten_queues = [&](int most) {
#pragma unroll 1
      for (; any_lane(queue.size() > most); --budget_) {
        if (queue.size() == 0) continue;
        const indexed_point<Real> point = index_access::tree(index).points[queue.pop()];
        if (keeps(point.index)) heaps_.offer({distance.to(point.position), point.index});
      }
    };
    search::run(shared_.of_search, index, query, std::sqrt(squared_radius) * Real{1.001F}, [&](const auto& batch) {
      batch.for_each([&](const neighbor<Real>& near) { queue.push(near.place); });
      budget_ -= 3;
      if (any_lane(queue.size() > queue_size - search::batch_size) || gave_up()) {
        shorten_queues(queue_size - search::batch_size);
        batch.narrow(gave_up() ? -1 : squares_for(metric, heaps_.greatest().value));
      }
    });
    if (gave_up()) return false;
    shorten_queues(0);
    return squares_for(metric, heaps_.greatest().value) < squared_radius;
  }

  /// Whether it met too many points, as among copies, or for queries that lie far apart.
  [[nodiscard]] HEDDLE_DEVICE bool gave_up() const { return budget_ < 0; }

  /// Calls write(place, item) for this lane's result. Any lanes may call.
  template <class Write>
  HEDDLE_DEVICE void write_result(const Write& write) {
    heaps_.drain(write);
  }

 private:
  storage& shared_;
  lane_heaps<Real> heaps_;
  int budget_;
};

}  // namespace heddle::detail
