// Joins a survey with launches measured in a second run.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze::analysis {

struct WeightedLaunch {
  const Launch* launch;
  double weight;  ///< The part of its kernel's time that it stands for.
  const Representative* surveyed = nullptr;
};

/// The measured launches of each kernel, by mangled name. Representatives have the weight that the
/// survey gave them, so a kernel's weights add up to less than 1 when one went unmeasured. Without
/// representatives, launches count by their duration.
std::map<std::string, std::vector<WeightedLaunch>> weigh_launches(const Report& report);

/// The findings of an analysed report with a survey, by the time that they would save a step, or
/// else the run.
std::vector<Gain> rank_gains(const Report& report);

/// The part of the survey's kernel time whose launches the findings' rules could judge.
double gains_cover_pct(const Report& report);

/// The kernels that ran much longer or shorter when measured than in the survey.
std::vector<std::string> timed_differently(const Report& report);

}  // namespace kanalyze::analysis
