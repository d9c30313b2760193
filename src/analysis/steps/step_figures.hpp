#pragma once

#include "analysis/steps/excerpt.hpp"
#include "analysis/steps/step_finder.hpp"
#include "analysis/survey/groups.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// Fills in `survey.steps`, but for its verdict and energy, and each group's figures for a step.
void add_step_figures(const activity::Run& run, const FoundSteps& found, const Excerpt& excerpt,
                      const Grouping& grouping, Survey& survey);

}  // namespace kanalyze::analysis
