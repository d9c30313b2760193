#include "analysis/compare/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace kanalyze::compare {
namespace {

constexpr std::size_t least_for_spread = 3;
/// By chance, about 3 in 1,000 normally distributed differences exceed this many standard errors.
constexpr double standard_errors = 3;
/// For normal data: standard deviation over median absolute deviation, and the standard error of
/// the median over that of the mean.
constexpr double deviation_per_mad = 1.4826;
constexpr double median_inefficiency = 1.2533;

bool has_spread(const Sample& before, const Sample& after) {
  return std::min(before.size(), after.size()) >= least_for_spread && median(before) > 0;
}

double robust_deviation(Sample values) {
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return deviation_per_mad * median(std::move(values));
}

double error_of_median(const Sample& values) {
  return median_inefficiency * robust_deviation(values) / std::sqrt(values.size());
}

double error_of_mean(const Sample& values) {
  const double middle = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - middle) * (value - middle);
  return std::sqrt(squares / (values.size() - 1) / values.size());
}

Sample trimmed(Sample values) {
  if (values.size() < least_for_spread) return values;
  std::ranges::sort(values);
  values.resize(values.size() - ((values.size() + 19) / 20));
  return values;
}

/// The scatter of launch against matching launch, as a fraction.
double paired_deviation(const Sample& before, Sample after) {
  for (std::size_t i = 0; i < after.size(); ++i)
    after[i] = before[i] > 0 ? after[i] / before[i] : 1;
  return robust_deviation(std::move(after));
}

}  // namespace

double total(const Sample& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double mean(const Sample& values) { return total(values) / values.size(); }

double median(Sample values) {
  const auto upper = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, upper);
  if (values.size() % 2 == 1) return *upper;
  return std::midpoint(*std::max_element(values.begin(), upper), *upper);
}

double trimmed_mean(const Sample& values) { return mean(trimmed(values)); }

double change_pct(double before, double after) {
  return after == before ? 0 : 100 * (after - before) / std::abs(before);
}

Number median_noise_pct(const Sample& before, const Sample& after) {
  if (!has_spread(before, after)) return std::nullopt;
  double error = std::hypot(error_of_median(before), error_of_median(after)) / median(before);
  // Launches of one shape may do different amounts of work. That spread repeats from run to run,
  // so it is not noise.
  if (before.size() == after.size()) error = std::min(error, paired_deviation(before, after));
  return 100 * standard_errors * error;
}

Number trimmed_mean_noise_pct(const Sample& before, const Sample& after) {
  if (!has_spread(before, after)) return std::nullopt;
  // Launches that changed widen their own run's spread, so the quieter run stands for both.
  const double error = std::min(error_of_mean(trimmed(before)), error_of_mean(trimmed(after)));
  return 100 * standard_errors * std::numbers::sqrt2 * error / trimmed_mean(before);
}

}  // namespace kanalyze::compare
