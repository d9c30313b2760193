#include "analysis/sampled/units.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace kanalyze::analysis {
namespace {

// Counters advance in steps, so a unit at its peak reads a little above it in a short sample.
constexpr double most_pct = 125;

std::string chip_of(const SampleHeader& header) {
  return {header.chip.begin(), std::ranges::find(header.chip, '\0')};
}

/// What the signal reads at its peak. Zero for an absent link, and negative when unknown.
double peak_of(Signal signal, const SampleHeader& header) {
  if (signal >= Signal::nvlink_in) return header.nvlink_bytes_per_ns;
  if (signal >= Signal::pcie_read) return header.pcie_bytes_per_ns;
  return signal >= Signal::dram_read ? header.dram_bytes_per_ns : 100;
}

}  // namespace

bool is_possible(const CounterSample& sample, const SampleHeader& header) {
  constexpr double unknown_peak = 20'000;  // Bytes a nanosecond, beyond any GPU.
  if (sample.start_ns <= 0 || sample.end_ns <= sample.start_ns ||
      sample.duration_ns() > 8.0 * sample.interval_ns) {
    return false;
  }
  for (std::size_t i = 0; i < sample.values.size(); ++i) {
    if (!header.collected[i]) continue;
    const double peak = peak_of(static_cast<Signal>(i), header);
    const double most = peak > 0 ? peak * most_pct / 100 : unknown_peak;
    if (std::isnan(sample.values[i]) || sample.values[i] < 0 || sample.values[i] > most)
      return false;
  }
  return true;
}

bool is_busy(const CounterSample& sample) {
  return sample.values[Signal::warps] > 0 || sample.values[Signal::issue] > 0;
}

// Fitted to 656 replayed launches of 20 us or more on an H100 and an H200; see docs/sampling.md.
std::optional<Bounded> l2_from_sectors(Bounded sectors, const SampleHeader& header) {
  if (!why_no_l2(header).empty()) return std::nullopt;
  const auto convert = [](double pct) {
    return 2.9 * pct / std::cbrt(1 + std::pow(0.029 * std::max(pct, 0.0), 3));
  };
  const double value = convert(sectors.value);
  return Bounded{value, std::hypot(1 + 0.3 * value, convert(sectors.high()) - value)};
}

std::string why_unsampled(Signal signal, const SampleHeader& header) {
  if (peak_of(signal, header) == 0) return "this GPU has no such link.";
  if (peak_of(signal, header) < 0) return "the driver does not tell its peak rate.";
  return header.collected[signal] ? "" : chip_of(header) + " cannot sample it beside the others.";
}

std::string why_no_l2(const SampleHeader& header) {
  if (chip_of(header) == "GH100") return why_unsampled(Signal::l2_sectors, header);
  return "only L2's sectors can be sampled, and their relation to replay's percentage is known for "
         "GH100 alone.";
}

}  // namespace kanalyze::analysis
