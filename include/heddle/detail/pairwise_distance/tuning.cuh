#pragma once

#include <heddle/core/device.cuh>
#include <heddle/detail/common/batch_product.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/thread/distance.cuh>

// The forward calls' tuning table: what each way to the distances costs, in microseconds of an H100.

namespace heddle::detail {

inline constexpr index_t min_product_depth = 12;  // in fewer dimensions, too many pairs cancel
inline constexpr index_t min_double_depth = 32;
inline constexpr index_t min_screen_depth = 8;
inline constexpr index_t min_tile_rows = 16;  // a lower band leaves most of each tile empty

/// The screen keeps the two least scores of each group of so many candidates.
inline constexpr int large_group = 64;
inline constexpr int small_group = 16;

/// The fewest candidates in a span of the screen, which finds its own neighbours.
inline index_t min_screen_span(index_t count) { return large_group * larger<index_t>(16 * count, 256); }

/// The most scratch for something that is kept for each pair. Larger problems go a band of rows at a time.
inline constexpr index_t band_bytes = index_t{1} << 28;

enum class distance_method : std::uint8_t {
  tiles,    ///< direct differences in shared memory
  thin,     ///< direct differences in registers
  product,  ///< tensor cores
};

class pair_costs {
 public:
  template <class Pairs>
  pair_costs(const device_state& device, const Pairs& pairs, product_tolerance tolerance = {})
      : sets(pairs.p.batch.size),
        n(pairs.p.first.rows),
        m(pairs.q.first.rows),
        dimensions(pairs.p.first.columns),
        multiprocessors(device.multiprocessors),
        tolerance(tolerance),
        element_bytes_(sizeof(typename Pairs::element)),
        is_double_(std::is_same_v<typename Pairs::real, double>),
        adds_up_(is_additive<typename Pairs::metric_type> || std::is_same_v<typename Pairs::metric_type, cosine>),
        is_angle_(is_one_of<typename Pairs::metric_type, cosine, half_squared_euclidean>),
        is_bilinear_(is_bilinear<typename Pairs::metric_type>),
        may_multiply_(is_bilinear_ && !has_extreme_parameters<typename Pairs::real>(pairs.metric) && m > 0 &&
                      larger(sets * ceil_div<index_t>(m, 128), larger(n, m)) < max_product_extent &&
                      device.shared_bytes_per_block >= min_product_shared_bytes),
        has_packets_(has_packets(pairs)),
        has_wide_products_(has_fast_wide_products(device)) {}

  index_t sets, n, m, dimensions;
  int multiprocessors;
  product_tolerance tolerance;

  /// Whether the call may take scratch in a graph. Elsewhere it promises to leave one that can be cloned.
  [[nodiscard]] bool may_grow_graphs() const {
    return is_angle_ || (is_bilinear_ && !is_double_ && dimensions >= 32 && (smaller(n, m) > 32 || dimensions > 128));
  }

  /// How many rows of each set a band has, at so many bytes for each row of one set.
  [[nodiscard]] index_t band_rows(index_t row_bytes, index_t min_rows) const {
    const index_t most = larger(band_bytes / larger<index_t>(sets * row_bytes, 1) / min_rows, index_t{1}) * min_rows;
    return smaller(round_up(ceil_div(n, ceil_div(n, most)), min_rows), n);
  }

  /// Into how many chunks the tensor cores cut the dimensions: for their error bound, or to have work for the GPU.
  [[nodiscard]] index_t chunks() const {
    constexpr index_t min_chunk = 128;
    const index_t max_chunk = index_t{1024} << int{tolerance.allows_rounding()} << int{tolerance.share >= 0x1p-8F};
    const index_t for_bound = is_double_ ? 1 : ceil_div<index_t>(dimensions, max_chunk);
    const index_t for_work = smaller(multiprocessors / product_tiles(product_columns()), dimensions / min_chunk);
    return larger(for_bound, for_work >= 3 ? for_work : 1);
  }

  /// Direct differences in tiles. A kernel that walks along the rows has less work to share out.
  [[nodiscard]] double tiles(bool walks_rows, index_t segments = 1) const {
    const index_t reached = segments > 1 ? m / segments + smaller(m, 64 * m / n) : m;
    const index_t columns = walks_rows && !is_double_ ? 256 : 128;
    const index_t all = sets * ceil_div<index_t>(n, 64) * ceil_div(reached, columns);
    const index_t least = walks_rows ? ceil_div(smaller<index_t>(reached, 2048), columns) : 1;
    const double each = of_instructions(64. * real(columns) * (2.7 * real(dimensions) + 26));
    return launch + larger(real(larger(ceil_div<index_t>(all, multiprocessors), least)) * each, of_reading());
  }

  [[nodiscard]] double thin() const {
    const double pairs = real(sets) * real(round_up<index_t>(n, 4)) * real(round_up<index_t>(m, 4));
    // Lanes that cannot share a pair's dimensions each read a line of their own.
    const double read = adds_up_ ? 8 : 8 + 4 * real(smaller<index_t>(smaller(m, dimensions), warp_size));
    const double in_squares = (has_packets_ ? 4.5 : 7) * real(dimensions) + 100;
    const double work =
        adds_up_ && smaller(n, m) > 2 ? pairs * in_squares : all_pairs() * (read * real(dimensions) + 300);
    const double in_series = adds_up_ ? 0 : 0.05 * real(dimensions);
    return launch + larger(larger(of_instructions(work) / multiprocessors, in_series), of_reading());
  }

  /// A reduction in up to three dimensions.
  [[nodiscard]] double in_registers() const { return launch + of_instructions(20 * all_pairs()) / multiprocessors; }

  /// So many scattered pairs, whose points come from L2.
  [[nodiscard]] double single_pairs(double count) const {
    return count * (real(dimensions) * larger(element_bytes_, has_packets_ ? 2. : 5.) + 40) / 3e6;
  }

  /// Neighbours from pairs that are worked out as they are offered.
  [[nodiscard]] double by_pairs(index_t segments) const {
    const double in_series = real(smaller<index_t>(m / segments, 2048)) * (16 + real(dimensions)) / 800;
    return launch + larger(single_pairs(all_pairs() / real(segments)), in_series);
  }

  [[nodiscard]] double product() const {
    if (!may_multiply_ || dimensions < min_product_depth) return never;
    if (is_double_ && (dimensions < min_double_depth || !has_wide_products_)) return never;
    const double of_halves = tolerance.allows_rounding() ? 2 : 6;
    const double bytes = is_double_ ? 8 : of_halves;
    const index_t parts = chunks();
    const double adding = parts > 1 ? launch + of_bytes(all_pairs() * real(parts) * (is_double_ ? 16 : 8)) : 0;
    const double all =
        7 * launch + usual_repair * (of_copying(bytes) + of_product(bytes, product_columns(), parts, 4) + adding);
    // A repair cannot split the dimensions, so a few tiles of long points would leave it most of the GPU idle.
    const bool risks_repair = dimensions > max_screen_depth && 4 * product_tiles(256) < multiprocessors;
    return risks_repair && thin() < 3 * all ? never : all;
  }

  /// One rounded product that finds the candidates for `count` neighbours, and their distances.
  [[nodiscard]] double screen(index_t count) const {
    if (!may_multiply_ || dimensions < min_screen_depth || dimensions > max_screen_depth) return never;
    return 10 * launch + of_copying(2) + screen_pass() + single_pairs(1.3 * real(sets * n) * real(count)) +
           of_groups(count, best_group(count));
  }

  /// Into how many spans a band of so many rows should cut each, to have work for the GPU.
  [[nodiscard]] index_t wanted_screen_spans(index_t rows) const {
    return index_t{24} * multiprocessors / larger<index_t>(sets * rows, 1) + 1;
  }

  [[nodiscard]] int best_group(index_t count) const {
    return of_groups(count, small_group) < of_groups(count, large_group) ? small_group : large_group;
  }

  [[nodiscard]] double screen_pass() const { return launch + of_product(2, 256, 1, 1.5); }

  /// Writing the distances, and reading them again.
  [[nodiscard]] double round_trip() const { return launch + of_bytes(all_pairs() * (is_double_ ? 16 : 8)); }

  [[nodiscard]] double of(distance_method method) const {
    if (method == distance_method::tiles) return tiles(false);
    return method == distance_method::thin ? thin() : product();
  }

  /// The fastest way to the whole matrix, without tensor cores or with them.
  [[nodiscard]] distance_method best_direct() const {
    return thin() < tiles(false) ? distance_method::thin : distance_method::tiles;
  }
  [[nodiscard]] distance_method best() const {
    return product() < of(best_direct()) ? distance_method::product : best_direct();
  }

  /// The same for neighbours, whose repair goes pair by pair however many are marked.
  [[nodiscard]] double for_neighbors(distance_method method) const {
    return of(method) * (method == distance_method::product ? usual_repair : 1) + round_trip();
  }
  [[nodiscard]] distance_method best_for_neighbors() const {
    return for_neighbors(distance_method::product) < for_neighbors(best_direct()) ? distance_method::product
                                                                                  : best_direct();
  }

  /// Whether a spatial index finds `count` neighbours faster than all pairs do. The host cannot see the sizes of
  /// segments, so it allows for one that has an eighth of the points.
  [[nodiscard]] bool suits_index(index_t count, index_t segments) const {
    if (dimensions < 1 || dimensions > 3 || m == 0) return false;
    const auto sorting = [&](index_t points) { return (sets * points >= 512 ? 55 : 0) + real(sets * points) / 5000; };
    // The instructions for a query. Tiny sets leave a joint search nothing to share.
    const double k = real(count);
    const double height = std::log2(real(m / segments + 32)) / 20;
    const double each = searches_jointly(count) && m / segments >= 64
                            ? (500 + 30 * k + k * k / 2) * height
                            : larger((3000 + 150 * k + 2 * k * k) * height * height, 200 + 60 * k);
    const double searching = of_instructions(real(sets * n) * warp_size * each) / multiprocessors;
    const double inserting = of_instructions(real(sets * n) * 1000 * k) / multiprocessors;
    const double for_lists = segments > 1 ? inserting : 2 * inserting + (count <= warp_size ? 4 * k : 0);
    const double usual =
        count <= warp_size ? smaller(tiles(/*walks_rows=*/true, segments), by_pairs(segments)) : by_pairs(segments);
    const double direct =
        segments > 1 ? larger(usual, tiles(/*walks_rows=*/true) / 64) : smaller(usual, for_neighbors(best_direct()));
    return (searches_jointly(count) ? 30 : 15) * launch + sorting(m) + (sorts_queries(count) ? sorting(n) : 0) +
               searching <
           direct + for_lists;
  }

  /// Whether there are queries enough, and close enough together, for a warp to search for 32 at once. Each lane then
  /// keeps its list in shared memory, which limits the count, and the search is by sums of squares.
  [[nodiscard]] bool searches_jointly(index_t count) const {
    return is_bilinear_ && count <= (is_double_ ? 64 : 128) && sets * n >= index_t{384} * multiprocessors &&
           m <= 32 * n;
  }

  /// Whether queries gain more from the index's order than it costs to sort them.
  [[nodiscard]] bool sorts_queries(index_t count) const {
    return searches_jointly(count) || (sets * n >= index_t{1} << 17 && m >= 1 << 13);
  }

  /// Whether the cosine is better taken straight from the points than from their copies at length 1.
  [[nodiscard]] bool suits_plain_cosine(const pair_costs& of_copies) const {
    return m > 0 && 1.3 * thin() < 2 * launch + of_copying(4) + of_copies.of(of_copies.best()) &&
           all_pairs() < coordinates();
  }

 private:
  static constexpr double never = infinity<double>;
  static constexpr double launch = 3;
  static constexpr double usual_repair = 1.3;  ///< what it multiplies a product's time by, on real data
  static constexpr index_t max_product_extent = index_t{1} << 30;
  static constexpr index_t max_screen_depth = 16384;
  static constexpr int min_product_shared_bytes = 96 * 1024;

  static double real(index_t count) { return static_cast<double>(count); }
  static double of_bytes(double bytes) { return bytes / 2.5e6; }

  /// On one multiprocessor, counted for each thread.
  [[nodiscard]] double of_instructions(double count) const { return count / (is_double_ ? 1.1e5 : 2.2e5); }
  [[nodiscard]] double all_pairs() const { return real(sets) * real(n) * real(m); }
  [[nodiscard]] double coordinates() const { return real(sets) * real(n + m) * real(dimensions); }
  [[nodiscard]] double of_reading() const { return of_bytes(coordinates() * element_bytes_); }
  [[nodiscard]] index_t product_columns() const { return is_double_ ? 128 : 256; }
  [[nodiscard]] index_t product_tiles(index_t columns) const {
    return larger<index_t>(sets * ceil_div<index_t>(n, 128) * ceil_div(m, columns), 1);
  }

  /// What depends on the size of the screen's groups. Two candidates in one cost all of its pairs, or a second pass.
  [[nodiscard]] double of_groups(index_t count, index_t size) const {
    if (m < 2 * size * count) return never;  // with fewer groups, most neighbours would share one
    const double spans = real(smaller(wanted_screen_spans(n), ceil_div(m, min_screen_span(count))));
    const double candidates = real(sets * n) * spans * real(count);
    const double keeping = of_bytes(24 * all_pairs() / real(size));
    const double ambiguous = single_pairs(candidates * real(size * size) / 2 * (real(count) - 0.9) * spans / real(m));
    const double in_series = real(size) * real(16 + dimensions) / 400;
    return keeping + in_series + smaller(ambiguous, 2 * screen_pass() + keeping + single_pairs(1.5 * candidates));
  }

  /// Making operands of so many bytes for each coordinate.
  [[nodiscard]] double of_copying(double bytes) const {
    return of_bytes(coordinates() * (larger(element_bytes_ + bytes, has_packets_ ? 0. : 8.))) * 1.3;
  }

  /// Multiplying them.
  [[nodiscard]] double of_product(double bytes, index_t columns, index_t parts, double epilogue) const {
    const double step = (columns == 128 ? 1.4 : 0.7) * (n <= 64 || 2 * m <= columns ? 0.6 : 1);
    const double tile = std::ceil(real(dimensions) * bytes / 128 / real(parts)) * step + epilogue;
    const double waves = real(ceil_div<index_t>(product_tiles(columns) * parts, multiprocessors));
    return larger(waves * tile, of_bytes(coordinates() * bytes));
  }

  double element_bytes_;
  bool is_double_, adds_up_, is_angle_, is_bilinear_, may_multiply_, has_packets_, has_wide_products_;
};

}  // namespace heddle::detail
