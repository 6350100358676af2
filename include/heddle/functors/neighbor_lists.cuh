#pragma once

// Options of radius_neighbors.

namespace heddle {

/// Option of radius_neighbors and build_index: periodic cells that lie in the executor's memory. Each row of a cell is
/// one of its edge vectors, and an edge of zeros does not repeat.
template <class View>
struct unit_cells {
  View values;  ///< `[k, k]`, or `[sets, k, k]` for a cell for each set, of the points' type.
};
template <class View>
unit_cells(View) -> unit_cells<View>;

/// Option of radius_neighbors: where to write each edge's length.
template <class View>
struct edge_distances {
  View values;  ///< `[capacity]`, as the columns are, of the points' type.
};
template <class View>
edge_distances(View) -> edge_distances<View>;

/// Option of radius_neighbors: where to write each edge's vector, `q[column] - p[row] + shift * cell`.
template <class View>
struct edge_displacements {
  View values;  ///< `[capacity, k]`, of the points' type.
};
template <class View>
edge_displacements(View) -> edge_displacements<View>;

/// Option of radius_neighbors: where to write each edge's shift, which is how many times each of the cell's vectors is
/// added to the neighbour's position.
template <class View>
struct edge_shifts {
  View values;  ///< `[capacity, k]`, of signed 32- or 64-bit integers.
};
template <class View>
edge_shifts(View) -> edge_shifts<View>;

/// The type of `half_list`.
struct half_list_t {};
/// Option of radius_neighbors: each pair is listed once. Of the edges (i, j, shift) and (j, i, -shift), it keeps the
/// one with i < j. If i is j, it keeps the one whose shift is 0, or whose shift's first nonzero number is positive.
inline constexpr half_list_t half_list;

/// The type of `keep_offsets`.
struct keep_offsets_t {};
/// Option of radius_neighbors: the offsets hold what the same call wrote before, so the neighbours are not counted
/// again.
inline constexpr keep_offsets_t keep_offsets;

}  // namespace heddle
