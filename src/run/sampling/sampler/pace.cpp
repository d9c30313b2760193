#include "run/sampling/sampler/pace.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/sampled/units.hpp"

namespace kanalyze::run {
namespace {

constexpr std::int64_t ms = 1'000'000;
// Decoding and evaluating a sample of an H100 takes about 100 us.
constexpr Pace::Turn coarse{1'000'000, 100 * ms, 768}, close{125'000, 120 * ms, 2304};
constexpr Pace::Turn burst{20'000, 36 * ms, 2304, true};
constexpr std::int64_t close_for_ns = 20'000 * ms;
// Changing the interval leaves a gap, so several bursts follow each other.
constexpr int bursts_in_a_row = 4;

// Between bursts, the GPU works for a share of all its work so far, within these limits.
constexpr double first_spacing_ns = 500 * ms, least_spacing_ns = 4000 * ms,
                 most_spacing_ns = 30'000 * ms;
constexpr double spacing_share = 0.5;
// A unit that is this much more or less busy than before any burst means a new phase.
constexpr double new_phase_points = 15, new_phase_spacing_ns = 1000 * ms, mix_ns = 200 * ms;
constexpr std::size_t most_mixes = 64;

}  // namespace

Pace::Pace(std::int64_t now_ns) : close_until_ns_(now_ns + close_for_ns) {}

void Pace::see(std::span<const CounterSample> samples) {
  if (samples.empty() || samples.back().is_fine()) return;
  std::size_t busy = 0;
  for (const CounterSample& sample : samples) {
    if (!analysis::is_busy(sample) || sample.is_bridge()) continue;
    ++busy;
    busy_ns_ += sample.interval_ns;
    busy_since_bursts_ns_ += sample.interval_ns;
    const double weight = sample.interval_ns / std::min(busy_ns_, mix_ns);
    for (std::size_t i = 0; i < mix_.size(); ++i) mix_[i] += weight * (sample.values[i] - mix_[i]);
  }
  is_busy_ = busy > 0;
}

bool Pace::bursts_are_due() const {
  if (!is_busy_) return false;
  if (known_mixes_.empty()) return busy_ns_ >= first_spacing_ns;
  const auto is_like = [&](const BySignal<double>& known) {
    for (std::size_t i = 0; static_cast<Signal>(i) < Signal::dram_read; ++i) {
      if (std::abs(known[i] - mix_[i]) > new_phase_points) return false;
    }
    return true;
  };
  return busy_since_bursts_ns_ >=
         (std::ranges::any_of(known_mixes_, is_like)
              ? std::clamp(spacing_share * busy_ns_, least_spacing_ns, most_spacing_ns)
              : new_phase_spacing_ns);
}

Pace::Turn Pace::next(std::int64_t now_ns, bool with_bursts) {
  if (!with_bursts) return coarse;
  if (bursts_are_due()) {
    if (known_mixes_.size() == most_mixes) known_mixes_.erase(known_mixes_.begin());
    known_mixes_.push_back(mix_);
    bursts_left_ = bursts_in_a_row;
    busy_since_bursts_ns_ = 0;
    close_until_ns_ = 0;
  }
  if (bursts_left_ == 0) return now_ns < close_until_ns_ ? close : coarse;
  --bursts_left_;
  return burst;
}

}  // namespace kanalyze::run
