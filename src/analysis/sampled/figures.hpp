// From fitted rates to what a report says of a kernel.
#pragma once

#include <vector>

#include "analysis/sampled/fit.hpp"
#include "kanalyze/device.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// A group's figures and verdict. Those whose bound is too wide are null, with the reason.
Sampled figures_of(const Rates& rates, const SurveyGroup& group, const Device& device,
                   const SampleHeader& header);

/// Fills in `inside` and `tail_pct` for a work whose launches last many samples.
void look_inside(Sampled& sampled, int work, double duration_ns,
                 const std::vector<Stretch>& stretches, const SampleHeader& header);

}  // namespace kanalyze::analysis
