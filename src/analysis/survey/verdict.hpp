#pragma once

#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// Names the largest part of the run's time, with its cause and what to try.
SurveyVerdict survey_verdict(const Survey& survey);

/// The same for a step. The survey has its steps, its groups' figures and its GPU waits.
SurveyVerdict step_verdict(const Survey& survey);

}  // namespace kanalyze::analysis
