#pragma once

#include "kanalyze/activity.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// Everything in a survey that follows from the run's events, in one pass over them.
Survey summarize(const activity::Run& run);

}  // namespace kanalyze::analysis
