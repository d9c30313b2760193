// The parts of the GPU that can limit a kernel, and how busy each was.
#pragma once

#include <string_view>
#include <vector>

#include "analysis/steps.hpp"

namespace kanalyze::analysis {

struct UnitLoad {
  std::string_view unit;  ///< As in `verdict.limiter`.
  double pct = 0;
};

/// L1, L2 and DRAM where known, the limiting one first.
std::vector<UnitLoad> memory_loads(const Subject& subject);
/// The SM's schedulers and pipes where known, the limiting one first.
std::vector<UnitLoad> compute_loads(const Subject& subject);

/// The unit in words, as the singular subject of a sentence.
std::string_view unit_in_words(std::string_view unit);

}  // namespace kanalyze::analysis
