#pragma once

#include <optional>

#include <heddle/block/staged_box.cuh>
#include <heddle/core/device.cuh>
#include <heddle/detail/logsumexp/line_teams.cuh>
#include <heddle/detail/logsumexp/lines.cuh>
#include <heddle/detail/logsumexp/tuning.cuh>

namespace heddle::detail {

/// How lines are cut. A block takes a box's lines, and of those one of the `parts`, in `steps` boxes one after another.
struct line_cut {
  std::array<int, 3> box;
  index_t parts = 1, steps = 1;
  bool is_clustered = false;  ///< whether the parts meet in a cluster, and not in scratch

  [[nodiscard]] bool is_held() const { return steps == 1 && (parts == 1 || is_clustered); }
  [[nodiscard]] int lines() const { return box[0] * box[2]; }
};

/// Chooses the cut of some arrays, and the teams for it.
class line_planner {
 public:
  line_planner(const boxed_arrays& arrays, bool maps, int state_bytes, const device_state& device)
      : arrays_(arrays), maps_(maps), multiprocessors_(device.multiprocessors) {
    room_ = device.shared_bytes_per_block - 2 * most_line_threads * state_bytes;
    const argument& in = arrays.views[0];
    const argument& out = arrays.views[arrays.count - 1];
    may_share_box_ = maps && in.element_size == out.element_size && is_aligned_alike(out);
    for (int k = 0; k < arrays.count - int{may_share_box_}; ++k)
      all_bytes_ += in.extents.size() * arrays.views[k].element_size;
    box_bytes_ = smaller(larger(all_bytes_ / (4 * multiprocessors_), least_box_bytes), usual_box_bytes);
  }

  /// Whether the output's box lies like the first input's, and so is made in its place.
  [[nodiscard]] bool shares_box(const block::box_plan& input, const block::box_plan& output) const {
    return may_share_box_ && input.pitch(0) == output.pitch(0) && input.pitch(1) == output.pitch(1) &&
           input.pitch(2) == output.pitch(2);
  }

  /// Whether a team of so many lanes can take its line in packets.
  [[nodiscard]] bool takes_packets(int lanes) const {
    bool all = lanes >= least_lanes_for_packets;
    for (int k = 0; k < arrays_.count; ++k)
      all = all && arrays_.stride(k, 1) == 1 && is_aligned_alike(arrays_.views[k]);
    return all;
  }

  [[nodiscard]] HEDDLE_OUTLINE line_cut cut(bool has_clusters, bool may_take_scratch) const {
    const index_t most_parts = has_clusters ? cluster::most_blocks : 1;
    const auto hold = [&](const line_cut& lines) { return held(lines, most_parts, may_take_scratch); };
    // Sectors that are written in part cost little in so small a problem, or at the ends of whole lines.
    const bool writes_cheaply =
        all_bytes_ <= multiprocessors_ * least_split_bytes || writes_rows() || starts_on_sectors();
    const line_cut narrow = narrowest(writes_cheaply ? held_run_bytes : 2 * held_run_bytes);
    if (maps_ && !writes_cheaply && arrays_.stride(0, 2) == 1 && narrow.box[2] < arrays_.extent(2)) {
      // Such strips are slow to write, so whole slabs and wider strips come first.
      line_cut wide = narrow;
      if (wide.box[0] * arrays_.extent(2) <= most_line_threads) {
        wide.box[2] = static_cast<int>(arrays_.extent(2));
        if (const auto cut = hold(wide)) return *cut;
      }
      wide = arrays_.views[0].element_size < 8 ? narrowest(4 * held_run_bytes) : narrow;
      if (const auto cut = wide.lines() > narrow.lines() ? hold(wide) : std::nullopt) return *cut;
    }
    auto cut = hold(narrow);
    if (cut && cut->parts > 1 && writes_rows() && narrow.lines() > 1) {
      // Strips that are only read can be narrower, which costs less than cutting the rows that are written.
      const auto thinnest = hold(narrowest(sector_bytes));
      const auto thin = hold(narrowest(2 * sector_bytes));
      if (thin) cut = thinnest && thinnest->parts == 1 && thin->parts > 1 ? thinnest : thin;
    }
    return cut ? *cut
               : streamed(writes_cheaply ? streamed_run_bytes : 2 * streamed_run_bytes, most_parts, may_take_scratch);
  }

  /// The teams, and the block's threads.
  [[nodiscard]] HEDDLE_OUTLINE std::pair<line_teams, int> teams(const line_cut& cut) const {
    const int lines = cut.lines();
    const index_t wanted =
        std::clamp<index_t>(bytes_of(cut) / box_bytes_for_thread, least_line_threads, most_line_threads);
    line_teams teams;
    while (2 * lines * teams.lanes() <= smaller<index_t>(wanted * 3 / 2, most_line_threads) &&
           8 * teams.lanes() <= cut.box[1]) {
      ++teams.lane_bits;
    }
    // Lanes on adjacent lines would meet in one bank of an output's rows.
    const bool interleaves = teams.lanes() > 1 && !writes_rows() && arrays_.stride(0, 2) < arrays_.stride(0, 1);
    while (interleaves && 1 << teams.low_bits < warp_size && (cut.box[2] >> teams.low_bits) % 2 == 0) ++teams.low_bits;
    const bool holds_lines = cut.parts == 1 && cut.steps == 1;
    const int rounds = teams.lanes() == 1 && holds_lines ? ceil_div(lines, static_cast<int>(wanted)) : 1;
    if (all_bytes_ > multiprocessors_ * usual_box_bytes) choose_skew(cut, teams);
    return {teams, round_up(ceil_div(lines, rounds) * teams.lanes(), warp_size)};
  }

 private:
  /// In a box that holds whole lines, of which there are at most this many, each line can have a thread.
  static constexpr int most_lines_to_grow = most_line_threads * 2 / 5;

  /// The boxes that the lines need side by side.
  [[nodiscard]] index_t boxes(const line_cut& cut) const {
    return arrays_.batch(0).size * ceil_div<index_t>(arrays_.extent(0), cut.box[0]) *
           ceil_div<index_t>(arrays_.extent(2), cut.box[2]);
  }

  [[nodiscard]] bool writes_rows() const { return maps_ && arrays_.stride(arrays_.count - 1, 1) == 1; }

  [[nodiscard]] index_t length() const { return arrays_.extent(1); }

  /// Whether each of a view's elements has the place in a packet that the first input's has.
  [[nodiscard]] bool is_aligned_alike(const argument& view) const {
    const argument& in = arrays_.views[0];
    const auto place = [](const argument& of) { return reinterpret_cast<std::uintptr_t>(of.data) / of.element_size; };
    const int wide = packet_bytes / in.element_size;
    bool all = (place(view) - place(in)) % wide == 0;
    for (int axis = 0; axis < in.extents.rank; ++axis) {
      all = all && (in.extents[axis] == 1 || (view.stride[axis] - in.stride[axis]) % wide == 0);
    }
    return all;
  }

  [[nodiscard]] index_t bytes_of(const line_cut& cut) const {
    const block::box_plan first(arrays_.views[0], cut.box);
    index_t bytes = first.bytes();
    for (int k = 1; k < arrays_.count; ++k) {
      const block::box_plan next(arrays_.views[k], cut.box);
      if (k + 1 < arrays_.count || !shares_box(first, next)) bytes += next.bytes();
    }
    return larger(bytes, index_t{cut.lines()} * cut.box[1]);  // which bounds the box of a broadcast array too
  }

  /// The cut must hold as much of its lines as any block could.
  [[nodiscard]] index_t bytes_when_whole(const line_cut& cut) const {
    return static_cast<index_t>(static_cast<double>(bytes_of(cut)) * static_cast<double>(length()) / cut.box[1]);
  }

  [[nodiscard]] bool starts_on_sectors() const {
    const argument& view = arrays_.views[arrays_.count - 1];
    bool all = is_aligned(view.data, sector_bytes);
    for (int axis = 0; axis < view.extents.rank; ++axis) {
      all = all && (view.stride[axis] == 1 || view.stride[axis] * view.element_size % sector_bytes == 0);
    }
    return all;
  }

  /// Of a box with whole lines: the fewest bytes that it takes side by side of any array, and the axis that would add
  /// to them. That is -1 if the box holds everything.
  [[nodiscard]] std::pair<index_t, int> shortest_run(const line_cut& cut) const {
    std::pair<index_t, int> shortest{INT64_MAX, -1};
    for (int k = 0; k < arrays_.count; ++k) {
      index_t bytes = arrays_.views[k].element_size;
      for (const int axis : axes_by_stride(arrays_.views[k])) {
        if (arrays_.stride(k, axis) == 0 && k + 1 < arrays_.count) continue;
        bytes *= axis == 1 ? length() : cut.box[axis];
        if (axis == 1 || cut.box[axis] == arrays_.extent(axis)) continue;
        shortest = std::min(shortest, {bytes, axis});
        break;
      }
    }
    return shortest;
  }

  /// Doubles the box, or takes all of an axis that is only a little longer than that.
  void grow(line_cut& cut, int axis) const {
    const bool takes_all = 2 * arrays_.extent(axis) <= 5 * index_t{cut.box[axis]};
    cut.box[axis] = takes_all ? static_cast<int>(arrays_.extent(axis)) : 2 * cut.box[axis];
  }

  /// Shares an axis evenly among its boxes, if they are so few that a short last one would matter.
  void even_out(line_cut& cut) const {
    for (const int axis : {0, 2}) {
      const index_t boxes = ceil_div<index_t>(arrays_.extent(axis), cut.box[axis]);
      const index_t even = round_up<index_t>(ceil_div(arrays_.extent(axis), boxes), 16);
      if (boxes <= 8) cut.box[axis] = static_cast<int>(smaller<index_t>(cut.box[axis], even));
    }
  }

  [[nodiscard]] line_cut narrowest(index_t run_bytes) const {
    line_cut cut{{1, static_cast<int>(smaller<index_t>(length(), 1 << 16)), 1}};
    while (cut.lines() <= most_lines_to_grow) {
      const auto [bytes, axis] = shortest_run(cut);
      if (bytes >= run_bytes) break;
      grow(cut, axis);
    }
    even_out(cut);
    return cut;
  }

  [[nodiscard]] line_cut widened(line_cut cut, index_t bytes) const {
    while (3 * bytes <= 2 * box_bytes_) {
      const int axis = shortest_run(cut).second;
      if (axis < 0) break;
      line_cut wider = cut;
      grow(wider, axis);
      bytes = bytes_of(wider);
      if (bytes <= room_) cut = wider;
    }
    even_out(cut);
    return cut;
  }

  /// The cut by which a block or a cluster holds a box's lines whole, if there is a good one.
  [[nodiscard]] std::optional<line_cut> held(line_cut cut, index_t most_parts, bool may_take_scratch) const {
    const index_t most_unsplit =
        std::clamp(all_bytes_ / (2 * multiprocessors_), least_split_bytes, smaller(most_unsplit_bytes, room_));
    const index_t bytes = bytes_when_whole(cut);
    if (bytes <= most_unsplit) return widened(cut, bytes);
    const index_t room = cut.lines() > 1 ? smaller(room_, most_strip_bytes) : room_;
    const index_t parts = smaller(ceil_div(bytes, smaller(most_unsplit, cluster_part_bytes)), most_parts);
    const bool leaves_gpu_idle = 3 * boxes(cut) * parts < multiprocessors_ && bytes > parts * most_unsplit_bytes;
    if (!maps_ || bytes > parts * room || (leaves_gpu_idle && may_take_scratch)) return {};
    cut.box[1] = static_cast<int>(smaller(round_up<index_t>(ceil_div(length(), parts), 16), length()));
    cut.parts = ceil_div<index_t>(length(), cut.box[1]);
    cut.is_clustered = cut.parts > 1;
    return bytes_of(cut) <= room_ ? std::optional(cut) : std::nullopt;
  }

  /// For lines that pass through shared memory a box at a time.
  [[nodiscard]] line_cut streamed(index_t run_bytes, index_t most_in_cluster, bool may_take_scratch) const {
    constexpr index_t least_part = 64;  // so that its state is small beside it
    bool has_rows = false;              // which need their share of the box
    for (int k = 0; k < arrays_.count; ++k) has_rows = has_rows || arrays_.stride(k, 1) == 1;
    // Where rows are read and strips are written, both need long runs, so the box is larger.
    const bool turns = has_rows && maps_ && !writes_rows();
    const index_t turned_bytes = smaller(turned_lines * arrays_.views[0].element_size, streamed_run_bytes);
    if (has_rows) run_bytes = turns ? turned_bytes : held_run_bytes;
    line_cut cut = narrowest(run_bytes);
    const index_t bytes = larger(box_bytes_, least_split_bytes / 2) * (turns ? 4 : 3) / 2;
    cut.box[1] = 1;
    while (cut.box[1] < length() && cut.lines() * cut.box[1] < bytes) cut.box[1] *= 2;
    while (cut.box[1] > 1 && bytes_of(cut) > bytes) cut.box[1] /= 2;
    cut.box[1] = static_cast<int>(smaller<index_t>(cut.box[1], length()));
    const index_t segments = ceil_div<index_t>(length(), cut.box[1]);
    index_t parts = smaller(ceil_div(line_blocks_per_sm * multiprocessors_, boxes(cut)), length() / least_part);
    // A pass that maps reads again, and only scratch lets that be spread over the GPU in small boxes.
    cut.is_clustered = !may_take_scratch || (!maps_ && parts <= most_in_cluster);
    if (cut.is_clustered) parts = smaller(parts, most_in_cluster);
    cut.steps = ceil_div(segments, larger<index_t>(parts, 1));
    cut.parts = ceil_div(segments, cut.steps);
    cut.is_clustered = cut.is_clustered && cut.parts > 1;
    return cut;
  }

  /// The most words in one bank, of the first elements that a warp takes from an array.
  static int conflicts(const line_teams& teams, const block::box_plan& plan, int element_size,
                       const divisor32& by_inner) {
    int in_bank[warp_size] = {};
    int previous = -1;
    for (int thread = 0; thread < warp_size; ++thread) {
      const auto [o, i] = by_inner.divide(teams.line(thread));
      const int at = teams.rotation(thread) * teams.lanes() + teams.lane(thread);
      const int word = static_cast<int>(o * plan.pitch(0) + at * plan.pitch(1) + i * plan.pitch(2)) * element_size / 4;
      if (word != std::exchange(previous, word)) ++in_bank[word % warp_size];
    }
    return *std::max_element(in_bank, in_bank + warp_size);
  }

  /// Tries each skew. The input counts twice, as it is read twice.
  void choose_skew(const line_cut& cut, line_teams& teams) const {
    if (teams.lanes() << teams.low_bits >= warp_size) return;
    while (2 * (teams.skew_mask + 1) * teams.lanes() <= cut.box[1] && teams.skew_mask < 63) {
      teams.skew_mask = 2 * teams.skew_mask + 1;
    }
    const argument& in = arrays_.views[0];
    const argument& out = arrays_.views[arrays_.count - 1];
    const block::box_plan plans[] = {{in, cut.box}, {out, cut.box}};
    const divisor32 by_inner(cut.box[2]);
    std::pair best{INT32_MAX, 0};
    for (const int skew : {0, 16, 4, 2, 8, 32, 1, 48}) {
      teams.skew = skew;
      const int of_input = conflicts(teams, plans[0], in.element_size, by_inner);
      const bool is_alike = !maps_ || shares_box(plans[0], plans[1]);
      const int cost = 2 * of_input + (is_alike ? of_input : conflicts(teams, plans[1], out.element_size, by_inner));
      if (cost < best.first) best = {cost, skew};
      if (cost <= 3 * ceil_div(in.element_size, 4)) break;
    }
    teams.skew = best.second;
  }

  const boxed_arrays& arrays_;
  bool maps_, may_share_box_;
  index_t multiprocessors_;
  index_t room_, box_bytes_, all_bytes_ = 0;
};

}  // namespace heddle::detail
