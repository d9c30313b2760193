// What repeated timings come to.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace kanalyze::saved {

struct Estimate {
  double median = 0, low = 0, high = 0;

  [[nodiscard]] double relative_width() const { return (high - low) / median; }
};

/// The median, with its 95 % confidence interval from the order of the values, which assumes
/// nothing of their distribution. Under nine values, that is their whole range.
inline Estimate estimate(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const double outside = std::floor((count - (1.96 * std::sqrt(count)) - 1) / 2);
  const auto rank = static_cast<std::size_t>(std::max(outside, 0.0));
  return {(values[(count - 1) / 2] + values[count / 2]) / 2, values[rank],
          values[count - 1 - rank]};
}

/// From timings that were taken in turns, so that what drifts cancels in each pair.
inline Estimate speedup(const std::vector<double>& old_ns, const std::vector<double>& new_ns) {
  std::vector<double> ratios(new_ns.size());
  std::ranges::transform(old_ns, new_ns, ratios.begin(), std::divides());
  return estimate(std::move(ratios));
}

/// Whether a gain would also show in another process, where code and data lie elsewhere.
inline bool is_beyond_noise(const Estimate& gain, double old_ns) {
  constexpr double least_gain = 1.01, least_ns = 100;
  return gain.low > least_gain && old_ns - (old_ns / gain.low) > least_ns;
}

}  // namespace kanalyze::saved
