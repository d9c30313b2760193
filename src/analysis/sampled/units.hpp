// From the signals of a sample to the percentages that reports show.
#pragma once

#include <optional>
#include <string>

#include "model/sample.hpp"

namespace kanalyze::analysis {

/// Whether the hardware could have counted this. Now and then a sample is garbage.
bool is_possible(const CounterSample& sample, const SampleHeader& header);

/// Whether any SM had work.
bool is_busy(const CounterSample& sample);

/// A value, and how far from it the truth may be.
struct Bounded {
  double value = 0, error = 0;
  [[nodiscard]] double low() const { return value - error; }
  [[nodiscard]] double high() const { return value + error; }
};

/// Replay's percentage for L2, which is that of its busiest part, from the share of its peak rate
/// of sectors. Nothing on a chip for which that relation has not been measured.
std::optional<Bounded> l2_from_sectors(Bounded sectors, const SampleHeader& header);

/// Why a signal has no percentage; empty when it has one.
std::string why_unsampled(Signal signal, const SampleHeader& header);
std::string why_no_l2(const SampleHeader& header);

}  // namespace kanalyze::analysis
