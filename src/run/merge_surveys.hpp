#pragma once

#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze::run {

/// A survey with its samples, whose GPUs are numbered as in the merged report.
struct SurveyPart {
  Survey survey;
  std::vector<GpuSampling> sampling;
};

/// Sums the kernels, copies and calls of surveys that ran side by side. What describes one
/// timeline, such as the step and the critical path, is that of the survey with most kernel time.
SurveyPart merge_surveys(std::vector<SurveyPart> parts);

}  // namespace kanalyze::run
