#include "run/sampling/sampler/pace.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/sampled/units.hpp"

namespace kanalyze::run {
namespace {

constexpr std::int64_t ms = 1'000'000;
constexpr Pace::Turn coarse{1'000'000, 50 * ms}, closer{200'000, 20 * ms};
constexpr Pace::Turn burst{20'000, 40 * ms, true};
constexpr std::int64_t expect_for_ns = 3000 * ms;

// Between bursts, the GPU works for a share of all its work so far, within these limits.
constexpr double spacing_share = 0.3, least_spacing_ns = 100 * ms, most_spacing_ns = 10'000 * ms;
// A unit that is this much more or less busy than before any burst means a new phase.
constexpr double new_phase_points = 15;
constexpr std::size_t most_mixes = 64;

}  // namespace

void Pace::expect_work(std::int64_t now_ns) {
  *this = {};
  expect_until_ns_ = now_ns + expect_for_ns;
}

void Pace::see(std::span<const CounterSample> samples) {
  if (samples.empty() || samples.front().is_fine()) return;
  double busy_ns = 0;
  mix_ = {};
  for (const CounterSample& sample : samples) {
    if (!analysis::is_busy(sample)) continue;
    busy_ns += sample.interval_ns;
    for (std::size_t i = 0; i < mix_.size(); ++i)
      mix_[i] += sample.values[i] * static_cast<double>(sample.interval_ns);
  }
  for (double& sum : mix_) sum /= std::max(busy_ns, 1.0);
  // A burst is wasted on the odd kernel of start-up, unless that is all there is.
  is_busy_ = busy_ns >= (busy_since_burst_ns_ > 0 ? 0.05 : 0.25) *
                            static_cast<double>(samples.size()) * samples.front().interval_ns;
  busy_ns_ += busy_ns;
  busy_since_burst_ns_ += busy_ns;
}

bool Pace::burst_is_due() const {
  if (!is_busy_) return false;
  if (bursts_ == 0) return true;
  const auto is_like = [&](const BySignal<double>& known) {
    for (std::size_t i = 0; static_cast<Signal>(i) < Signal::dram_read; ++i) {
      if (std::abs(known[i] - mix_[i]) > new_phase_points) return false;
    }
    return true;
  };
  const double share = std::ranges::any_of(known_mixes_, is_like) ? spacing_share : 0;
  return busy_since_burst_ns_ >= std::clamp(share * busy_ns_, least_spacing_ns, most_spacing_ns);
}

Pace::Turn Pace::next(std::int64_t now_ns, bool with_bursts) {
  if (!with_bursts) return coarse;
  if (!burst_is_due()) return now_ns < expect_until_ns_ ? closer : coarse;
  if (known_mixes_.size() == most_mixes) known_mixes_.erase(known_mixes_.begin());
  known_mixes_.push_back(mix_);
  ++bursts_;
  busy_since_burst_ns_ = 0;
  is_busy_ = false;
  return burst;
}

}  // namespace kanalyze::run
