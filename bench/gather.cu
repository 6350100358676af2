#include <heddle/gather.cuh>

#include "peers/peers.hpp"
#include "support/indices.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using gather_tiles = tile_list<tile<2048>, tile<4096>, tile<8192>>;

struct random_index {
  random_bits bits;
  index_t end;

  __device__ index_t operator()(index_t i) const { return bits.below(end, i); }
};

/// Permutes one axis of a matrix, or picks as many of its places at random.
template <class T>
struct gather_problem : problem {
  gather_problem(index_t rows, index_t columns, int axis, bool repeats)
      : problem(concatenate(type_name<T>, " ", rows, "x", columns, "; axis ", axis, repeats ? "; random indices" : "")),
        rows(rows),
        columns(columns),
        axis(axis),
        repeats(repeats) {}

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    heddle::gather(on, heddle::view(x.data, rows, columns), heddle::view(index, extent), heddle::view(y, rows, columns),
                   axis, options...);
  }

  expectation reference(index_t position) const {
    const index_t row = position / columns;
    const index_t column = position % columns;
    const index_t source = download(index + (axis == 0 ? row : column), 1).front();
    return near(position, x[axis == 0 ? source * columns + column : row * columns + source], 0);
  }

  index_t rows;
  index_t columns;
  int axis;
  bool repeats;
  index_t extent = axis == 0 ? rows : columns;
  input<T> x = add_random<T>(rows * columns);
  const index_t* index = add_array(repeats ? generate<index_t>(extent, random_index{fresh_bits(), extent})
                                           : random_permutation(extent, fresh_bits()),
                                   extent);
  T* y = add_sampled_output<T>(rows * columns, [this](index_t position) { return reference(position); });
};

template <class T>
void add_axis_gather(suite& all, const std::string& name, index_t rows, index_t columns, int axis,
                     bool repeats = false) {
  const workload<gather_problem<T>> row(all, "gather/" + name, leading{rows}, columns, axis, repeats);
  row.add_tiles(gather_tiles{}, [&](int elements, int /*unused*/) {
    return axis == 1 && columns <= elements && elements < rows * columns;
  });
  row.add("thrust", [](const gather_problem<T>& data) {
    return peers::thrust_gather(data.x.data, data.index, data.y, data.rows, data.columns, data.axis);
  });
}

}  // namespace

void add_gather(suite& all) {
  add_axis_gather<float>(all, "tiny", 10, 36, 1);
  add_axis_gather<float>(all, "narrow", 4194304, 36, 1);
  add_axis_gather<float>(all, "medium", 65536, 1024, 1);
  add_axis_gather<float>(all, "wide", 2048, 32768, 1);
  add_axis_gather<bf16>(all, "bf16", 32768, 4096, 1);
  add_axis_gather<float>(all, "rows128", 1048576, 128, 0);
  add_axis_gather<float>(all, "rows16", 8388608, 16, 0);
  add_axis_gather<float>(all, "long", 500, 131072, 1, /*repeats=*/true);
}

}  // namespace bench
