#pragma once

#include <climits>
#include <iterator>

#include <heddle/core/config.cuh>
#include <heddle/core/error.cuh>

namespace heddle::detail {

/// The calls that can meet bad data.
enum class reporter : std::uint8_t {
  gather,
  spmm,
  sddmm,
  edge_softmax,
  edge_logsumexp,
  coo_to_csr,
  csr_transpose,
  count_degrees,
  gaussian_mixture,
  invert_permutation,
  scatter_add,
  nearest_neighbors,
  pairwise_reduce,
  nearest_neighbors_backward,
  radius_neighbors,
  build_index,
  batch_offsets,
  fold_edges,
  reduce_edges,
  for_each_edge,
  segment_reduce,
  spmm_backward,
  edge_softmax_backward,
  graph_attention,
  graph_attention_backward,
  cross_entropy,
  cross_entropy_backward,
  count  ///< of those above
};

inline const char* name_of(reporter call) {
  constexpr const char* names[] = {"gather",
                                   "spmm",
                                   "sddmm",
                                   "edge_softmax",
                                   "edge_logsumexp",
                                   "coo_to_csr",
                                   "csr_transpose",
                                   "count_degrees",
                                   "gaussian_mixture",
                                   "invert_permutation",
                                   "scatter_add",
                                   "nearest_neighbors",
                                   "pairwise_reduce",
                                   "nearest_neighbors_backward",
                                   "radius_neighbors",
                                   "build_index",
                                   "batch_offsets",
                                   "fold_edges",
                                   "reduce_edges",
                                   "for_each_edge",
                                   "segment_reduce",
                                   "spmm_backward",
                                   "edge_softmax_backward",
                                   "graph_attention",
                                   "graph_attention_backward",
                                   "cross_entropy",
                                   "cross_entropy_backward"};
  static_assert(std::size(names) == static_cast<std::size_t>(reporter::count), "every call needs its name");
  return names[static_cast<int>(call)];
}

/// The argument that holds it.
enum class fault : std::uint8_t {
  none,
  index,
  repeat,
  rows,
  columns,
  offsets,
  component,
  point,
  covariance,
  segment,
  cell,
  wraps,
  images,
  capacity,
  offset_width,
  batch,
  order,
  target
};

/// Where kernels and host loops report bad data. A report is one word, the call and the fault above the position, so
/// that a plain store keeps it whole however many threads race; mapped host memory has no portable atomics.
struct fault_sink {
  static constexpr int id_bits = 8;
  static constexpr int call_shift = 64 - id_bits;
  static constexpr int fault_shift = call_shift - id_bits;
  static constexpr std::uint64_t position_mask =
      (std::uint64_t{1} << fault_shift) - 1;  // more than any memory has bytes
  static_assert(sizeof(reporter) * CHAR_BIT <= id_bits && sizeof(fault) * CHAR_BIT <= id_bits,
                "every call and every fault must fit its bits of a report");

  volatile std::uint64_t* word = nullptr;
  reporter call = reporter::gather;

  HEDDLE_HOST_DEVICE void report(fault kind, index_t position) const {
    *word = static_cast<std::uint64_t>(call) << call_shift | static_cast<std::uint64_t>(kind) << fault_shift |
            static_cast<std::uint64_t>(position);
  }
};

/// Reads and clears a record.
inline status take_fault(std::uint64_t& record) {
  const std::uint64_t word = __atomic_exchange_n(&record, 0, __ATOMIC_ACQ_REL);
  const char* call = name_of(static_cast<reporter>(word >> fault_sink::call_shift));
  const auto at = static_cast<index_t>(word & fault_sink::position_mask);
  const auto out_of_range = [&](const char* name) {
    return failure(errc::bad_data, call, name, "[", at, "] is out of range");
  };
  switch (static_cast<fault>(word >> fault_sink::fault_shift & ((1U << fault_sink::id_bits) - 1))) {
    case fault::index:
      return out_of_range("index");
    case fault::repeat:
      return failure(errc::bad_data, call, "index[", at, "] comes again later");
    case fault::rows:
      return out_of_range("rows");
    case fault::columns:
      return out_of_range("columns");
    case fault::order:
      return out_of_range("order");
    case fault::target:
      return out_of_range("targets");
    case fault::offsets:
      return failure(errc::bad_data, call, "the offsets of row ", at, " decrease or lie outside the edges");
    case fault::component:
      return failure(errc::bad_data, call, "component ", at,
                     " needs finite parameters, a weight of at least 0 and a factor with a positive diagonal");
    case fault::point:
      return failure(errc::bad_data, call, "point ", at,
                     " needs a finite log-likelihood and a finite sample weight of at least 0");
    case fault::covariance:
      return failure(errc::bad_data, call, "the covariance of component ", at,
                     " is singular or not finite: raise the regularization, or scale the points");
    case fault::segment:
      return failure(errc::bad_data, call, "the offsets of set ", at, " decrease or lie outside the points");
    case fault::cell:
      return failure(errc::bad_data, call, "the cell of set ", at,
                     " needs edges that are 0, or finite and independent");
    case fault::wraps:
      return failure(errc::bad_data, call, "point ", at, " lies more than 2^29 cells from the origin");
    case fault::images:
      return failure(errc::bad_data, call, "the cutoff of row ", at, " spans more than 2^20 images of its cell");
    case fault::capacity:
      return failure(errc::bad_data, call, "there are ", at, " edges, which is more than the columns have room for");
    case fault::offset_width:
      return failure(errc::bad_data, call, "there are ", at, " edges, so the offsets need 64-bit integers");
    case fault::batch:
      return failure(errc::bad_data, call, "batch must be sorted, and count its sets from 0, but batch[", at,
                     "] is out of order or out of range");
    case fault::none:
      break;
  }
  return {};
}

}  // namespace heddle::detail
