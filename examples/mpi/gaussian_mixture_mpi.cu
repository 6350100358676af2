// A Gaussian mixture fitted to points that are dealt out to MPI ranks. Under one mixture the sufficient statistics of
// the shards add up, so a step is one all-reduce, whose size does not depend on the number of points.

#include <mpi.h>

#include <heddle/gaussian_mixture.cuh>

#include "k_means.cuh"
#include "support/device.cuh"
#include "support/mixture_input.hpp"
#include "support/mixture_report.hpp"

using heddle::index_t;

namespace {

int rank_in(MPI_Comm group) {
  int rank = 0;
  MPI_Comm_rank(group, &rank);
  return rank;
}

/// MPI counts in int.
int count_of(index_t count) {
  if (count > INT_MAX) throw std::length_error("MPI cannot send " + std::to_string(count) + " values at once");
  return static_cast<int>(count);
}

/// The ranks of a machine take its GPUs in turn.
void choose_gpu() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int gpus = 0;
  if (heddle::gpu::available()) example::check(cudaGetDeviceCount(&gpus));
  if (gpus > 0) example::check(cudaSetDevice(rank_in(machine) % gpus));
  MPI_Comm_free(&machine);
}

/// Rank 0 has all the points; each rank gets a run of them, which may be empty.
example::matrix take_shard(const example::matrix& all, int ranks) {
  index_t shape[] = {all.rows, all.columns};
  MPI_Bcast(shape, 2, MPI_INT64_T, 0, MPI_COMM_WORLD);
  std::vector<int> starts{0};
  std::vector<int> counts;
  for (int rank = 1; rank <= ranks; ++rank) {
    starts.push_back(count_of(shape[0] * rank / ranks * shape[1]));
    counts.push_back(starts[rank] - starts[rank - 1]);
  }
  const int own = counts[rank_in(MPI_COMM_WORLD)];
  example::matrix shard(own / shape[1], shape[1]);
  MPI_Scatterv(all.values.data(), counts.data(), starts.data(), MPI_DOUBLE, shard.values.data(), own, MPI_DOUBLE, 0,
               MPI_COMM_WORLD);
  return shard;
}

template <class Executor>
example::mixture_report fit(Executor on, const example::matrix& shard, const example::clusters& start, int most_steps) {
  const heddle::mixture_layout layout{start.centres.rows, shard.columns};
  const auto [k, d] = layout;
  const example::array points(on, shard.values);
  const example::array weights(on, std::vector(k, 1 / static_cast<double>(k)));
  const example::array means(on, start.centres.values);
  const example::array factors(on, example::narrow_factors(start));
  const example::array<double> statistics(on, layout.size());
  const heddle::gaussian_mixture mixture{heddle::view(weights), heddle::view(means, k, d),
                                         heddle::view(factors, k, d, d)};

  // Every rank gets the same sums, so they all make the same update and stop together.
  const auto sum_over_ranks = [&] {
    heddle::mixture_statistics(on, heddle::view(points, shard.rows, shard.columns), mixture, heddle::view(statistics));
    std::vector<double> sums = statistics.to_host(on);
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), count_of(layout.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sums;
  };
  example::mixture_report report;
  while (!report.converged && report.iterations < most_steps) {
    const std::vector<double> sums = sum_over_ranks();
    statistics.assign(on, sums);
    heddle::mixture_update(on, heddle::view(statistics), mixture);
    report.add_step(sums[heddle::mixture_layout::log_likelihood], sums[heddle::mixture_layout::total_weight]);
  }

  report.log_likelihood = sum_over_ranks()[heddle::mixture_layout::log_likelihood];
  report.weights = weights.to_host(on);
  report.means = means.to_host(on);
  report.factors = factors.to_host(on);
  return report;
}

}  // namespace

int main(int argc, char** argv) try {
  example::command_line flags("Fits a Gaussian mixture to the rows of a table, which are dealt out to MPI ranks.");
  example::mixture_flags chosen(flags);
  flags.parse(argc, argv);

  MPI_Init(&argc, &argv);
  int ranks = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool is_root = rank_in(MPI_COMM_WORLD) == 0;
  if (!is_root && std::freopen("/dev/null", "w", stdout) == nullptr) throw std::runtime_error("cannot open /dev/null");
  std::printf("ranks: %d\n", ranks);

  const example::matrix all = is_root ? example::read_points(chosen) : example::matrix{};
  std::printf("points: %lld\n", static_cast<long long>(all.rows));
  if (is_root) example::require_fittable(all, chosen.components);
  const example::matrix shard = take_shard(all, ranks);

  choose_gpu();
  example::run_on_best_device(flags.force_cpu(), [&](auto on) {
    example::progress progress(2);
    example::clusters start{example::matrix(chosen.components, shard.columns), {}};
    if (is_root) start = example::k_means(on, all, chosen.components, chosen.seed, progress);
    MPI_Bcast(start.centres.values.data(), count_of(chosen.components * shard.columns), MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&start.variance, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    print(fit(on, shard, start, chosen.iterations));
  });
  MPI_Finalize();
} catch (const std::exception& error) {
  return MPI_Abort(MPI_COMM_WORLD, example::report(error));  // the other ranks would wait for ever
}
