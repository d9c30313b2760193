#pragma once

#include <vector>

#include "analysis/steps/power.hpp"
#include "analysis/survey/groups.hpp"
#include "kanalyze/activity.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// Adds to a survey that has its groups: the steps, the critical path, what shortening each heavy
/// kernel would save, the GPU's waits and the findings for the program. `boards` go by the run's
/// devices, and may be missing. Time is linear in the run's events, and memory does not grow.
void analyze_steps(const activity::Run& run, const Grouping& grouping,
                   const std::vector<Board>& boards, Survey& survey);

}  // namespace kanalyze::analysis
