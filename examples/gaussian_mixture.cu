// A Gaussian mixture with full covariances, fitted by expectation-maximisation.

#include <numeric>

#include <heddle/gaussian_mixture.cuh>

#include "k_means.cuh"
#include "support/command_line.hpp"
#include "support/device.cuh"
#include "support/mixture_input.hpp"
#include "support/mixture_picture.hpp"
#include "support/mixture_report.hpp"

using heddle::index_t;

/// Iterates until the likelihood stops rising.
template <class Executor>
example::mixture_report fit(Executor on, const example::matrix& data, const example::clusters& start, int most_steps,
                            example::progress& progress) {
  const index_t n = data.rows;
  const index_t d = data.columns;
  const index_t components = start.centres.rows;
  const example::array point_storage(on, data.values);
  const example::array weights(on, std::vector(components, 1 / static_cast<double>(components)));
  const example::array means(on, start.centres.values);
  const example::array factors(on, example::narrow_factors(start));
  const example::array<double> total(on, 1);

  const auto points = heddle::view(point_storage, n, d);
  const heddle::gaussian_mixture mixture{heddle::view(weights), heddle::view(means, components, d),
                                         heddle::view(factors, components, d, d)};
  example::mixture_report report;
  while (!report.converged && report.iterations < most_steps) {
    heddle::mixture_em_step(on, points, mixture, heddle::view(total.data()));
    report.add_step(total.to_host(on)[0], static_cast<double>(n));
    if (report.iterations > 1 && progress.is_due()) {
      std::fprintf(stderr, "step %d: log-likelihood %.3f\n", report.iterations, report.log_likelihood);
    }
  }

  const example::array<double> likelihoods(on, n);
  const example::array<int> labels(on, n);
  heddle::mixture_log_likelihood(on, points, mixture, heddle::view(likelihoods), heddle::labels{heddle::view(labels)});
  const std::vector<double> terms = likelihoods.to_host(on);
  report.log_likelihood = std::accumulate(terms.begin(), terms.end(), 0.0);
  report.weights = weights.to_host(on);
  report.means = means.to_host(on);
  report.factors = factors.to_host(on);
  report.labels = labels.to_host(on);
  return report;
}

int main(int argc, char** argv) try {
  std::string png;
  double seconds = 2;
  example::command_line flags("Fits a Gaussian mixture with full covariances to the rows of a table.");
  example::mixture_flags chosen(flags);
  flags.add("--png", png, "Draw the first two columns and the components' ellipses to this file");
  flags.add("--progress", seconds, "Seconds between the lines that a long fit writes to standard error");
  flags.parse(argc, argv);

  const example::matrix points = example::read_points(chosen);
  std::printf("points: %lld\n", static_cast<long long>(points.rows));
  if (!png.empty() && points.columns < 2) throw std::runtime_error("--png needs at least two columns");
  example::require_fittable(points, chosen.components);

  example::progress progress(seconds);
  example::run_on_best_device(flags.force_cpu(), [&](auto on) {
    const example::clusters start = example::k_means(on, points, chosen.components, chosen.seed, progress);
    const example::mixture_report report = fit(on, points, start, chosen.iterations, progress);
    print(report);
    if (!png.empty()) write_mixture_png(png, points, report);
  });
} catch (const std::exception& error) {
  return example::report(error);
}
