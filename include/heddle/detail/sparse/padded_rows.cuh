#pragma once

#include <tuple>

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/sparse/driver.cuh>
#include <heddle/detail/sparse/head_set.cuh>

// Rows that are not whole, aligned packets load by the element. Where each is gathered many times, it is quicker to run
// the fold on copies whose heads are padded with zeros.

namespace heddle::detail {

/// Step (row, head, an aligned packet of `to`). Features that `from` lacks become 0.
template <class Word, int Items>
struct realign_step {
  head_set<const Word> from;
  head_set<Word> to;
  divisor by_packets, by_heads;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const auto [line, packet] = by_packets.divide(at);
    const auto [row, head] = by_heads.divide(line);
    const auto lead = static_cast<index_t>(global_address(&to(row, head, 0)) / sizeof(Word) % Items);
    const index_t begin = larger<index_t>(packet * Items - lead, 0);
    const int used = count_before(smaller((packet + 1) * Items - lead, to.features()), begin, Items);
    const Word* const source = &from(row, head, begin);
    const index_t stride = from.first.column_stride;
    const thread::pending_packet<Word, Items> loaded(source, stride, count_before(from.features(), begin, used),
                                                     stride == 1 && is_aligned(source, Items * sizeof(Word)));
    loaded.get().store_some(&to(row, head, begin), to.first.column_stride, used, to.first.column_stride == 1);
  }
};

template <int Items, class T>
static void realign(gpu_context& call, const head_set<const T>& from, const head_set<T>& to) {
  using word = unsigned_like<T>;
  const index_t packets = ceil_div<index_t>(to.features() + (to.has_packets_of(Items) ? 0 : Items - 1), Items);
  for_each_index(call, to.rows() * to.heads * packets,
                 realign_step<word, Items>{from.template as<const word>(), to.template as<word>(), divisor(packets),
                                           divisor(to.heads)});
}

/// Calls work() while those of `views` that lack packets of Items are replaced by padded copies in scratch, if that
/// pays and the allocator agrees, and otherwise with them as they are. Views of const elements are copied in, and the
/// others out. Each edge gathers a row of `gathered`, which is one of them.
template <int Items, class Graph, class Gathered, class Work, class... T>
static void with_padded_rows(gpu_context& call, Graph& graph, const head_set<const Gathered>& gathered, Work work,
                             head_set<T>&... views) {
  const auto padded_width = [](const auto& view) { return view.heads * round_up<index_t>(view.features(), Items); };
  const auto bytes_of = [&](const auto& view) {
    const index_t bytes = view.rows() * padded_width(view) * index_t{sizeof *view.first.data};
    return view.has_packets_of(Items) ? 0 : round_up<index_t>(bytes, 128);
  };
  const index_t bytes = (bytes_of(views) + ...);
  const index_t row_bytes = padded_width(gathered) * index_t{sizeof(Gathered)};
  // The offsets of a slice of rows may use few of the edges.
  const index_t edges = smaller(graph.rows.edge_count, 64 * graph.rows.size());
  constexpr index_t gathers_for_copy = sizeof(Gathered) == 2 ? 3 : 12;
  const bool pays = sizeof(Gathered) < 8 && edges > 4 * small_graph_edges && gathered.features() > 2 &&
                    edges * row_bytes >= gathers_for_copy * bytes &&
                    (row_bytes <= 32 || 5 * padded_width(gathered) <= 8 * gathered.width());
  const auto memory = call.scratch<char>(pays ? bytes : 0, /*is_required=*/false);
  graph.may_lack_scratch = graph.may_lack_scratch || memory;

  const std::tuple originals{views...};
  char* next = memory.get();
  const auto replace = [&](auto& view) {
    using element = std::remove_pointer_t<decltype(view.first.data)>;
    using copied = std::remove_const_t<element>;
    if (!memory || bytes_of(view) == 0) return;
    const auto copy = head_set<copied>::packed(reinterpret_cast<copied*>(std::exchange(next, next + bytes_of(view))),
                                               view.rows(), view.heads, round_up<index_t>(view.features(), Items));
    if constexpr (std::is_const_v<element>) realign<Items>(call, view, copy);
    view = copy.template as<element>();
  };
  const auto restore = [&](auto& view, const auto& original) {
    if constexpr (!std::is_const_v<std::remove_pointer_t<decltype(view.first.data)>>) {
      if (view.first.data != original.first.data) realign<Items>(call, view.as_const(), original);
    }
    view = original;
  };
  (replace(views), ...);
  work();
  std::apply([&](const auto&... original) { (restore(views, original), ...); }, originals);
}

}  // namespace heddle::detail
