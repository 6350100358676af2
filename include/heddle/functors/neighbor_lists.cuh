#pragma once

// Options of radius_neighbors.

namespace heddle {

/// Option: periodic cells in the executor's memory, with an edge in each row: [k, k], or [sets, k, k] for a cell for
/// each set. An edge of zeros does not repeat.
template <class View>
struct unit_cells {
  View values;
};
template <class View>
unit_cells(View) -> unit_cells<View>;

/// Option: where to write each edge's distance.
template <class View>
struct edge_distances {
  View values;
};
template <class View>
edge_distances(View) -> edge_distances<View>;

/// Option: where to write each edge's vector, q[column] - p[row] + shift * cell.
template <class View>
struct edge_displacements {
  View values;
};
template <class View>
edge_displacements(View) -> edge_displacements<View>;

/// Option: where to write each edge's shift, in whole edges of the cell.
template <class View>
struct edge_shifts {
  View values;
};
template <class View>
edge_shifts(View) -> edge_shifts<View>;

/// The type of `half_list`.
struct half_list_t {};
/// Option: of the edges (i, j, shift) and (j, i, -shift), keep the one with i < j; if i is j, the one whose shift's
/// first nonzero number is positive.
inline constexpr half_list_t half_list;

/// The type of `keep_offsets`.
struct keep_offsets_t {};
/// Option: the offsets hold what the same call wrote before, so the neighbours are not counted again.
inline constexpr keep_offsets_t keep_offsets;

}  // namespace heddle
