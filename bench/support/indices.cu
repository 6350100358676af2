#include "support/indices.cuh"

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>
#include <limits>
#include <stdexcept>

#include "support/graph.hpp"

namespace bench {
namespace {

/// Two 32-bit numbers that sort by the high one, then the low one.
using pair_key = std::uint64_t;

__device__ pair_key make_key(std::uint64_t high, std::uint64_t low) { return (high << 32) | low; }

struct low_half {
  const pair_key* keys;

  __device__ std::uint32_t operator()(index_t i) const { return static_cast<std::uint32_t>(keys[i]); }
};

/// Where the keys with a given high half begin.
struct first_position {
  const pair_key* keys;
  index_t count;

  __device__ index_t operator()(index_t high) const {
    index_t begin = 0;
    for (index_t end = count; begin < end;) {
      const index_t middle = (begin + end) / 2;
      if (keys[middle] < make_key(high, 0)) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    return begin;
  }
};

struct shuffled_position {
  random_bits bits;

  __device__ pair_key operator()(index_t i) const { return make_key(bits(i) >> 32, i); }
};

struct uniform_edge {
  random_bits bits;
  index_t nodes;

  __device__ pair_key operator()(index_t i) const {
    return make_key(bits.below(nodes, 2 * i), bits.below(nodes, 2 * i + 1));
  }
};

/// Draws among 2^levels nodes, and folds their scrambled numbers onto a node count that is not a power of two.
struct rmat_edge {
  random_bits bits;
  int levels;
  const index_t* scrambled;
  index_t nodes;

  __device__ pair_key operator()(index_t i) const {
    int row = 0;
    int column = 0;
    for (int level = 0; level < levels; ++level) {
      const auto percentile = static_cast<int>(bits.below(100, i * levels + level));
      const bool lower = percentile >= 57 + 19;
      const bool right = percentile >= (lower ? 57 + 19 + 19 : 57);
      row = 2 * row + (lower ? 1 : 0);
      column = 2 * column + (right ? 1 : 0);
    }
    return make_key(scrambled[row] % nodes, scrambled[column] % nodes);
  }
};

struct star_edge {
  __device__ pair_key operator()(index_t i) const {
    const index_t leaf = i / 2 + 1;
    return i % 2 == 0 ? make_key(0, leaf) : make_key(leaf, 0);
  }
};

struct key_set {
  device_array<pair_key> keys;
  index_t count;
};

/// The distinct values of generator(i) for i < draws, in order.
template <class Generator>
key_set sorted_distinct(index_t draws, Generator generator) {
  if (draws > std::numeric_limits<int>::max()) throw std::length_error("too many draws for 32-bit indices");
  const auto keys = generate<pair_key>(draws, generator);
  const auto sorted = allocate<pair_key>(draws);
  const auto count = allocate<int>(1);
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys.get(), sorted.get(), static_cast<int>(draws));
  })();
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::Unique(scratch, bytes, sorted.get(), keys.get(), count.get(), draws);
  })();
  return {keys, download(count.get(), 1).front()};
}

key_set rmat_edges(index_t nodes, index_t draws, random_bits bits) {
  int levels = 0;
  while ((index_t{1} << levels) < nodes) ++levels;
  const auto scrambled = random_permutation(index_t{1} << levels, random_bits{~bits.seed});
  return sorted_distinct(draws, rmat_edge{bits, levels, scrambled.get(), nodes});
}

graph compress(const std::string& description, index_t nodes, const key_set& edges) {
  return {description, nodes, edges.count, generate<int>(nodes + 1, first_position{edges.keys.get(), edges.count}),
          generate<int>(edges.count, low_half{edges.keys.get()})};
}

}  // namespace

device_array<index_t> random_permutation(index_t size, random_bits bits) {
  const key_set shuffled = sorted_distinct(size, shuffled_position{bits});
  return generate<index_t>(size, low_half{shuffled.keys.get()});
}

graph random_graph(graph_kind kind, index_t nodes, index_t draws_per_node) {
  constexpr random_bits bits{1000};  // far from the seeds that a problem gives its inputs
  const index_t draws = nodes * draws_per_node;
  const std::string size = std::to_string(nodes) + " nodes x " + std::to_string(draws_per_node);
  if (kind == graph_kind::rmat) return compress("R-MAT " + size, nodes, rmat_edges(nodes, draws, bits));
  return compress("uniform " + size, nodes, sorted_distinct(draws, uniform_edge{bits, nodes}));
}

graph star_graph(index_t leaves) {
  return compress("star of " + std::to_string(leaves) + " leaves", leaves + 1,
                  sorted_distinct(2 * leaves, star_edge{}));
}

#ifdef HEDDLE_BENCH_READS_GRAPHS
graph read_graph(const std::filesystem::path& path) {
  const example::graph read = example::read_graph(path.string());
  const auto edges = static_cast<index_t>(read.columns.size());
  return {std::to_string(read.nodes) + " nodes, " + std::to_string(edges) + " edges", read.nodes, edges,
          upload(read.offsets), upload(read.columns)};
}
#endif

}  // namespace bench
