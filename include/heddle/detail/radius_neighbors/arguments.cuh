#pragma once

#include <heddle/detail/common/index_sets.cuh>
#include <heddle/detail/radius_neighbors/edges.cuh>
#include <heddle/functors/neighbor_lists.cuh>

// The arguments of build_index and radius_neighbors, checked.

namespace heddle::detail {

struct any_cell {};
template <class Option>
inline constexpr bool has_key<any_cell, Option> =
    is_one_of<Option, orthorhombic_box, triclinic_box> || has_key<unit_cells<absent>, Option>;

/// The type of the coordinates of a view or an index.
template <class Points>
struct coordinate_of {
  using type = value_t<Points>;
};
template <class Real>
struct coordinate_of<spatial_index<Real>> {
  using type = Real;
};

template <class Points>
inline constexpr bool is_spatial_index = !is_view<Points> && !std::is_void_v<typename coordinate_of<Points>::type>;

/// Points as a view of [points, dimensions], or as an index, whose memory is then the argument.
template <class Real>
struct point_argument {
  argument given;
  index_t rows, dimensions;  ///< 0 dimensions for an index

  template <class View>
  point_argument(call& call, const char* name, const View& view)
      : given(name, view), rows(given.extents[0]), dimensions(given.extents[1]) {
    static_assert(rank_of<View> == 2 && std::is_same_v<value_t<View>, Real> && is_one_of<Real, float, double>,
                  "heddle: the points must be views of rank 2, all of float or all of double");
    call.require(rows <= index_tree<Real>::max_size, given, " has more than ", index_tree<Real>::max_size, " points");
  }

  point_argument(call& call, const char* name, const spatial_index<Real>& index)
      : given(name, view(static_cast<const char*>(index.memory()), index.capacity())),
        rows(index.size()),
        dimensions(0) {
    call.require(index.is_valid(), name, " has ", index.capacity(), " bytes for ", index.size(), " points in ",
                 index.sets(), " sets, but needs ", index.bytes(index.size(), index.sets()), ", and counts from 0 to ",
                 index_tree<Real>::max_size);
  }

  [[nodiscard]] spatial_points<Real> in_sets(const argument& offsets, index_t sets) const {
    return {given.extents.rank == 2 ? as_matrices<const Real>(given) : dense_matrices<const Real>(nullptr, 1, rows, 0),
            offsets, sets};
  }
};

/// The option that gives the periodic cells, if there is one.
template <class Real>
struct cell_argument {
  argument given;
  cell_source<Real> source;

  template <class Option>
  cell_argument(call& call, [[maybe_unused]] const Option& option, const point_argument<Real>& q, index_t sets) {
    call.require(sets <= index_tree<Real>::max_size, "there are more than ", index_tree<Real>::max_size, " sets");
    call.require(is_absent<Option> || q.dimensions <= 3, q.given, " has more than the 3 dimensions of a cell");
    if constexpr (is_one_of<Option, orthorhombic_box, triclinic_box>) {
      call.require(option.is_valid(), "the box must have a positive volume");
    }
    if constexpr (std::is_same_v<Option, orthorhombic_box>) {
      const auto side = [&](int axis) { return axis < q.dimensions ? box_access::side(option, axis) : 0; };
      source = {{{side(0), 0, 0}, {0, side(1), 0}, {0, 0, side(2)}}};
    } else if constexpr (std::is_same_v<Option, triclinic_box>) {
      call.require(q.dimensions == 3, q.given,
                   " must have the 3 dimensions of a triclinic_box; unit_cells takes fewer");
      source = {{box_access::edge(option, 0), box_access::edge(option, 1), box_access::edge(option, 2)}};
    } else if constexpr (!is_absent<Option>) {
      using View = decltype(option.values);
      static_assert((rank_of<View> == 2 || rank_of<View> == 3) && std::is_same_v<value_t<View>, Real>,
                    "heddle::unit_cells: the view must have rank 2 or 3, and the points' type");
      given = argument("unit_cells", option.values);
      const shape expected =
          rank_of<View> == 2 ? shape{q.dimensions, q.dimensions} : shape{sets, q.dimensions, q.dimensions};
      call.require_shape(given, expected, q.given, " in ", sets, " sets");
      source.view = as_matrices<const Real>(given);
    }
  }
};

/// What radius_neighbors is asked for, whichever way its points are given.
template <class Real, class Offsets, class Columns, class... Options>
class edge_request {
  template <template <class> class Option>
  using values_t = decltype(find_values<Option>(std::declval<Options>()...));
  template <class View, class Otherwise>
  using value_or_t = std::conditional_t<is_absent<View>, Otherwise, value_t<View>>;
  template <class View, int Rank>
  static constexpr bool takes_reals =
      is_absent<View> || (is_writable<View> && rank_of<View> == Rank && std::is_same_v<value_t<View>, Real>);

  using column = value_or_t<Columns, int>;
  using shift = value_or_t<values_t<edge_shifts>, int>;
  static constexpr bool has_geometry = !(is_absent<values_t<edge_distances>> &&
                                         is_absent<values_t<edge_displacements>> && is_absent<values_t<edge_shifts>>);

 public:
  using offset = value_t<Offsets>;
  static constexpr bool has_columns = !is_absent<Columns>;
  static constexpr bool keeps_offsets = has_option<keep_offsets_t, Options...>;

  static_assert(
      is_index_vector<Offsets> && is_writable<Offsets> &&
          (!has_columns || (is_index_vector<Columns> && is_writable<Columns>)),
      "heddle::radius_neighbors: the result must be writable views of signed 32- or 64-bit integers, of rank 1");
  static_assert(takes_reals<values_t<edge_distances>, 1> && takes_reals<values_t<edge_displacements>, 2>,
                "heddle::radius_neighbors: edge_distances and edge_displacements must be writable views of the points' "
                "type, of rank 1 and 2");
  static_assert(
      is_absent<values_t<edge_shifts>> ||
          (is_writable<values_t<edge_shifts>> && rank_of<values_t<edge_shifts>> == 2 && is_index<shift>),
      "heddle::radius_neighbors: edge_shifts must be a writable view of signed 32- or 64-bit integers, of rank 2");
  static_assert(has_columns || !(has_geometry || keeps_offsets),
                "heddle::radius_neighbors: with columns that are not_wanted, it writes only the offsets");

  argument each_cutoff, offsets, columns, distances, displacements, shifts;
  edge_filter<function_t<where, Options...>, has_option<exclude_self_t, Options...>,
              has_option<half_list_t, Options...>>
      filter;

  template <class Cutoff>
  edge_request(call& call, const point_argument<Real>& p, const Cutoff& cutoff, const csr<Offsets, Columns>& result,
               const Options&... options)
      : offsets("result.offsets", result.offsets),
        columns("result.columns", result.columns),
        distances("edge_distances", find_values<edge_distances>(options...)),
        displacements("edge_displacements", find_values<edge_displacements>(options...)),
        shifts("edge_shifts", find_values<edge_shifts>(options...)),
        filter{find_function<where>(options...)} {
    if constexpr (std::is_arithmetic_v<Cutoff>) {
      call.require(cutoff >= 0 && static_cast<double>(cutoff) * cutoff <= largest_finite<Real>,
                   "the cutoff must not be negative or NaN, and its square must be finite in the points' type");
      if (call.ok()) common_cutoff_ = static_cast<Real>(cutoff);
    } else {
      static_assert(rank_of<Cutoff> == 1 && std::is_same_v<value_t<Cutoff>, Real>,
                    "heddle::radius_neighbors: the cutoff must be a number, or a view of rank 1 and the points' type");
      each_cutoff = argument("cutoff", cutoff);
      call.require_shape(each_cutoff, {p.rows}, p.rows, " points");
    }
    call.require_shape(offsets, {p.rows + 1}, p.rows, " points");
    require_room_for<offset>(call, offsets, columns.extents[0]);
    call.require_shape(distances, columns.extents, columns);
    const auto require_vectors = [&](const argument& vectors) {
      // An index does not know its dimensions, and those that it lacks are 0.
      const index_t width = p.given.extents.rank == 2 ? p.dimensions : smaller<index_t>(vectors.extents[1], 3);
      call.require_shape(vectors, {columns.extents[0], width}, columns, " and ", p.given);
    };
    require_vectors(displacements);
    require_vectors(shifts);
    call.require(shifts.name == nullptr || p.dimensions <= 3, p.given, " has more than the 3 dimensions of ", shifts);
  }

  [[nodiscard]] row_cutoffs<Real> cutoffs() const { return {common_cutoff_, as_strided<const Real>(each_cutoff)}; }

  [[nodiscard]] edge_outputs<Real, offset, column, shift, has_geometry> outputs() const {
    return {as_strided<offset>(offsets), as_strided<column>(columns), as_strided<Real>(distances),
            as_vectors<Real>(displacements), as_vectors<shift>(shifts)};
  }

 private:
  template <class T>
  static matrix<T> as_vectors(const argument& a) {
    return a.name != nullptr ? as_matrices<T>(a).first : matrix<T>{};
  }

  Real common_cutoff_ = 0;
};

}  // namespace heddle::detail
