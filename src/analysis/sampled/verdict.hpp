#pragma once

#include "analysis/sampled/fit.hpp"
#include "kanalyze/device.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// Judges a group by the thresholds of replay. Leaves the verdict empty when its figures are too
/// few.
void add_verdict(Sampled& sampled, const Rates& rates, const SampleHeader& header,
                 const SurveyGroup& group, const Device& device);

}  // namespace kanalyze::analysis
