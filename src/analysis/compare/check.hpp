#pragma once

#include "analysis/compare/rules.hpp"
#include "kanalyze/comparison.hpp"

namespace kanalyze::compare {

/// Holds a report to the rules. `baseline` may be null only when no rule needs one. What cannot be
/// judged fails, unless the rules allow it by its code. The caller fills in the reports' names.
Check check(const Report& report, const Report* baseline, const Rules& rules);

}  // namespace kanalyze::compare
