// Lays a run's samples beside its kernels.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/steps/power.hpp"
#include "analysis/survey/groups.hpp"
#include "kanalyze/report.hpp"
#include "model/sample.hpp"

namespace kanalyze::analysis {

/// Fills in the `sampled` of the survey's groups and kernels, and the report's `sampling`, and
/// warns of lost samples and of other processes' work. `samples` are by UUID. `boards` go by the
/// run's devices, and may be missing. Reads the events once.
void attribute_samples(Report& report, const activity::Run& run, const Grouping& grouping,
                       const std::map<std::string, GpuSamples>& samples,
                       const std::vector<Board>& boards);

}  // namespace kanalyze::analysis
