// Clusters the rows of a table. The algorithm is in k_means.cuh, which the mixture's examples also start from.

#include "k_means.cuh"

#include "support/point_input.hpp"

int main(int argc, char** argv) try {
  int count = 3;
  int runs = 10;
  int seed = 0;
  double seconds = 2;
  example::command_line flags("Clusters the rows of a table by k-means.");
  example::point_flags chosen(flags);
  flags.add("--clusters", count, 1, "How many clusters to make; needed with FILE");
  flags.add("--runs", runs, 1, "How many starts to try");
  flags.add("--seed", seed, 0, "Seeds the starts");
  flags.add("--progress", seconds, "Seconds between the lines that a long run writes to standard error");
  flags.needs("FILE", "--clusters");
  flags.parse(argc, argv);

  const example::matrix points = example::read_points(chosen);
  std::printf("points: %lld\n", static_cast<long long>(points.rows));
  example::require_clusterable(points, count, "clusters");

  example::progress progress(seconds);
  example::run_on_best_device(flags.force_cpu(),
                              [&](auto on) { print(example::k_means(on, points, count, seed, progress, runs)); });
} catch (const std::exception& error) {
  return example::report(error);
}
