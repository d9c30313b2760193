#pragma once

#include "kanalyze/report.hpp"

namespace kanalyze::analysis {

/// Derives everything that follows from the launches' raw counters: percentages, verdicts,
/// findings and the per-kernel roll-up. Running it again gives the same result.
void analyze(Report& report);

}  // namespace kanalyze::analysis
