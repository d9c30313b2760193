#pragma once

#include "kanalyze/projection.hpp"

namespace kanalyze::analysis {

/// Estimates an analysed report's kernels, and its run if it has a survey, on `target`.
/// Throws Error when no kernel has the counters for that.
Projection project(const Report& report, const GpuModel& target);

}  // namespace kanalyze::analysis
