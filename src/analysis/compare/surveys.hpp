// `diff` and `check` for surveys, whose kernels have traced times and sampled figures.
#pragma once

#include "analysis/compare/diff.hpp"
#include "analysis/compare/rules.hpp"

namespace kanalyze::compare {

/// Both reports must have a survey. A sampled figure has changed when its bounds do not overlap.
Diff diff_surveys(const Report& before, const Report& after, const DiffOptions& options);

/// Whether the rule is judged on the survey's kernels and not on measured launches: it is about a
/// sampled figure, or about durations in a report that has only a survey.
bool reads_survey(const Rule& rule, const Report& report);

/// One result for each kernel that the rule selects. `baseline` may be empty.
std::vector<GateResult> check_survey(const Rule& rule, const Report& report,
                                     const Report& baseline);

}  // namespace kanalyze::compare
