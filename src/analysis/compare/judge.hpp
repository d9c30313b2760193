#pragma once

#include "analysis/compare/rules.hpp"

namespace kanalyze::compare {

/// Holds known values to a rule's limits, and fills in the result's status, code, message and
/// numbers. `baseline` is null when there is nothing to compare with.
///
/// Without a statistic, the median is judged, or each value of a field in a list. A duration must
/// also keep its trimmed mean within the limit on increases, since the median hides a slowdown of
/// fewer than half the launches.
GateResult judge(const Rule& rule, const Values& values, const Values* baseline);

}  // namespace kanalyze::compare
