// The parts of a summary that speak of the repeating step, and of how the host drives the GPU.
#pragma once

#include "kanalyze/survey.hpp"
#include "report/table.hpp"

namespace kanalyze::report {

/// Sentences only. The survey must have steps.
Table step_table(const Survey& survey);
/// The program's findings, and for a step the kernels' too, by what they would save.
Table savings_table(const Survey& survey, bool all);
/// Unless `all` is set, only waits that take a noticeable part of the step or run.
Table gpu_waits_table(const Survey& survey, bool all);

/// Such as "BOUND BY KERNELS: ...".
std::string verdict_sentence(const SurveyVerdict& verdict);

}  // namespace kanalyze::report
