// How much of the work at L1 was needed. Findings build on the same measures as the report.
#pragma once

#include "analysis/steps.hpp"

namespace kanalyze::analysis {

/// The wavefronts that bank conflicts add to loads and stores of shared memory.
Value conflict_wavefronts(const Readings& counters);
/// The factor by which they multiply those wavefronts.
Value conflict_ways(const Readings& counters);
/// The threads that take part in the average instruction, of 32.
Value threads_per_instruction(const Readings& counters);

}  // namespace kanalyze::analysis
