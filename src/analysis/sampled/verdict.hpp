#pragma once

#include "analysis/sampled/fit.hpp"
#include "kanalyze/device.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// Judges a group by the thresholds of replay. Leaves the verdict empty when its figures are too
/// few. `has_counters` says whether the chip samples the SMs and DRAM at all.
void add_verdict(Sampled& sampled, const Rates& rates, bool has_counters, const SurveyGroup& group,
                 const Device& device);

}  // namespace kanalyze::analysis
