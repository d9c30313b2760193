#pragma once

#include <vector>

#include "kanalyze/launch.hpp"

namespace kanalyze::analysis {

/// One row for each kernel among analysed launches, the longest total duration first.
std::vector<KernelSummary> roll_up(const std::vector<Launch>& launches);

}  // namespace kanalyze::analysis
