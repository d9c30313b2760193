// Solves for the rates of kernels from samples that each cover several of them.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "analysis/sampled/evidence.hpp"
#include "analysis/sampled/units.hpp"

namespace kanalyze::analysis {

/// The signals that belong to kernels. The links serve copies, which run beside them.
inline constexpr auto fitted_signals = static_cast<std::size_t>(Signal::pcie_read);

struct Rates {
  BySignal<Bounded, fitted_signals> pct{};  ///< Of peak, over a mean launch.
  double sampled_ns = 0;                    ///< Of its launches, in the stretches.
  bool overlaps = false;                    ///< Mostly, other work ran at the same time.

  [[nodiscard]] Bounded dram() const {
    const Bounded read = pct[Signal::dram_read], write = pct[Signal::dram_write];
    return {std::min(read.value + write.value, 100.0), std::hypot(read.error, write.error)};
  }
};

/// One result for each of `works`. A sample is taken as the sum, over what ran in it, of the
/// overlap times a rate. A rate that the samples leave open comes out with a wide bound.
std::vector<Rates> fit_rates(const std::vector<Work>& works, const std::vector<Stretch>& stretches,
                             const SampleHeader& header);

}  // namespace kanalyze::analysis
