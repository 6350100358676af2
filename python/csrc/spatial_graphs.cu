#include <cuda/std/limits>

#include <heddle/radius_neighbors.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

/// Step on each point and each offset. With no number of sets, each point has a set, and the last of those that share a
/// label holds them all. That needs no wait for the greatest label.
///
/// The offsets never decrease, even for a batch that is not sorted. If they did, the next kernel's report of them would
/// replace the report of the batch.
struct find_offset {
  const index_t* batch;
  index_t points, sets;
  bool knows_sets;
  index_t* offsets;
  heddle::detail::fault_sink faults;

  /// batch[at], kept between the labels that a bisection meets on its way there. These are sorted, whatever batch is.
  [[nodiscard]] __host__ __device__ index_t sorted_label(index_t at) const {
    index_t least = 0;
    index_t most = cuda::std::numeric_limits<index_t>::max();
    for (index_t first = 0, end = points;;) {
      const index_t middle = (first + end) / 2;
      const index_t label = heddle::detail::smaller(heddle::detail::larger(batch[middle], least), most);
      if (middle == at) return label;
      if (middle < at) {
        first = middle + 1;
        least = label;
      } else {
        end = middle;
        most = label;
      }
    }
  }

  __host__ __device__ void operator()(index_t at) const {
    if (at < points && (batch[at] < (at > 0 ? batch[at - 1] : 0) || (knows_sets && batch[at] >= sets))) {
      faults.report(heddle::detail::fault::batch, at);
    }
    if (at > sets) return;
    const index_t label = knows_sets || at == sets ? at : sorted_label(at);
    index_t first = at == sets ? points : 0;
    for (index_t end = points; first < end;) {
      const index_t middle = (first + end) / 2;
      if (batch[middle] < label) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    offsets[at] = first;
  }
};

/// Step on each of a few shares of each row.
struct write_row {
  static constexpr int shares = 8;

  const index_t* offsets;
  index_t* rows;

  __host__ __device__ void operator()(index_t at) const {
    const index_t row = at / shares;
    const index_t end = offsets[row + 1];
    for (index_t edge = offsets[row] + at % shares; edge < end; edge += shares) rows[edge] = row;
  }
};

Tensor batch_offsets(const Tensor& batch, std::optional<index_t> sets) {
  TORCH_CHECK(sets.value_or(0) >= 0, "heddle: a batch cannot have ", sets.value_or(0), " sets");
  const Tensor labels = widened(batch).contiguous();
  const index_t count = sets.value_or(labels.numel());
  Tensor offsets = labels.new_empty({count + 1});
  dispatch<index_t>({labels}, [&](auto on, auto /*index*/) {
    heddle::detail::context_t<decltype(on)> call(on, "batch_offsets");
    const auto given = view<const index_t, 1>(labels, "batch");
    if (call.admit({{"batch", given}}, {})) {
      const find_offset step{given.data_handle(),
                             labels.numel(),
                             count,
                             sets.has_value(),
                             offsets.mutable_data_ptr<index_t>(),
                             call.faults(heddle::detail::reporter::batch_offsets)};
      heddle::detail::for_each_index(call, std::max(labels.numel(), count + 1), step);
    }
    heddle::detail::conclude<>(call.outcome());
  });
  return offsets;
}

/// Calls visit(), or visit(make(tensor)) if there is one.
template <class Make, class Visit>
void with_option(const optional_tensor& tensor, const Make& make, const Visit& visit) {
  tensor ? visit(make(*tensor)) : visit();
}

/// The results of radius_graph. What is not wanted has no columns.
struct edge_tensors {
  Tensor displacements, edge_index, shifts, offsets;

  void allocate(const Tensor& x, index_t edges, bool has_displacements, bool has_shifts) {
    edge_index = offsets.new_empty({2, edges});
    displacements = x.new_empty({edges, has_displacements ? x.size(1) : 0});
    shifts = x.new_empty({edges, has_shifts ? x.size(1) : 0}, at::kInt);
  }

  void pad() const {
    edge_index.fill_(-1);
    displacements.zero_();
    shifts.zero_();
  }

  template <class Executor>
  void write_rows(const Executor& on) const {
    heddle::detail::context_t<Executor> call(on, "radius_graph");
    if (call.admit({}, {})) {
      const write_row step{offsets.const_data_ptr<index_t>(), edge_index[1].mutable_data_ptr<index_t>()};
      heddle::detail::for_each_index(call, (offsets.numel() - 1) * write_row::shares, step);
    }
    heddle::detail::conclude<>(call.outcome());
  }
};

std::tuple<Tensor, Tensor, Tensor, Tensor> radius_graph(const Tensor& x, const Tensor& cutoffs,
                                                        const optional_tensor& sets, const optional_tensor& cells,
                                                        bool loop, bool geometry, std::optional<index_t> max_edges) {
  TORCH_CHECK(x.dim() == 2, "heddle::radius_graph: x is ", x.sizes(), " but must be [points, dimensions]");
  TORCH_CHECK(!cells || x.size(1) <= 3, "heddle::radius_graph: a cell has at most 3 dimensions, and x is ", x.sizes());
  TORCH_CHECK(max_edges.value_or(0) >= 0, "heddle::radius_graph: max_edges must not be negative");
  edge_tensors result;
  result.offsets = x.new_empty({x.size(0) + 1}, at::kLong);
  dispatch<float, double>({x, cutoffs, sets, cells}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto as_segments = [](const Tensor& offsets) {
      return heddle::segments{view<const index_t, 1>(offsets, "sets"), view<const index_t, 1>(offsets)};
    };
    const auto find_edges = [&](const auto& points, const auto&... options) {
      const auto search = [&](const auto& columns, const auto&... outputs) {
        const auto run = [&](auto... filter) {
          heddle::radius_neighbors(on, points, points, view<const T, 1>(cutoffs, "cutoffs"),
                                   heddle::csr{view<index_t, 1>(result.offsets), columns}, options..., outputs...,
                                   filter...);
        };
        loop ? run() : run(heddle::exclude_self);
      };
      search(heddle::not_wanted);
      const index_t edges = max_edges ? *max_edges : result.offsets[-1].item<index_t>();
      if constexpr (std::is_same_v<decltype(on), heddle::gpu>) on.check();
      result.allocate(x, edges, geometry, geometry && cells);
      if (max_edges) result.pad();
      const auto columns = view<index_t, 1>(result.edge_index[0]);
      const heddle::edge_displacements displacements{view<T, 2>(result.displacements)};
      if (!geometry) {
        search(columns, heddle::keep_offsets);
      } else if constexpr (heddle::detail::is_view<std::decay_t<decltype(points)>>) {
        search(columns, heddle::keep_offsets, displacements);
      } else {
        search(columns, heddle::keep_offsets, displacements, heddle::edge_shifts{view<int, 2>(result.shifts)});
      }
    };

    const auto points = view<const T, 2>(x, "x");
    if (x.size(1) > 3) {
      with_option(sets, as_segments, [&](const auto&... segments) { find_edges(points, segments...); });
    } else {
      // Both passes search one index.
      const index_t count = sets ? sets->numel() - 1 : 1;
      const std::size_t bytes = heddle::spatial_index<T>::bytes(x.size(0), count);
      const Tensor memory = x.new_empty({static_cast<index_t>(bytes)}, at::kByte);
      const heddle::spatial_index<T> index(memory.mutable_data_ptr(), bytes, x.size(0), count);
      const auto as_cells = [&](const Tensor& given) {
        return heddle::unit_cells{view<const T, 3>(given.size(0) == 1 ? given.expand({count, -1, -1}) : given, "cell")};
      };
      with_option(sets, as_segments, [&](const auto&... segments) {
        with_option(cells, as_cells,
                    [&](const auto&... cell) { heddle::build_index(on, points, index, segments..., cell...); });
      });
      find_edges(index);
    }
    if (max_edges) result.offsets.clamp_max_(*max_edges);
    result.write_rows(on);
  });
  return {result.displacements, result.edge_index, result.shifts, result.offsets};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "batch_offsets(Tensor batch, SymInt? sets) -> Tensor", batch_offsets);
  define(library,
         "radius_graph(Tensor x, Tensor cutoffs, Tensor? sets, Tensor? cells, bool loop, bool geometry, "
         "SymInt? max_edges) -> (Tensor, Tensor, Tensor, Tensor)",
         radius_graph);
}

}  // namespace heddle_torch
