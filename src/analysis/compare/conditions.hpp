// What makes a run, or the comparison of two, less than trustworthy.
#pragma once

#include <string_view>
#include <vector>

#include "analysis/compare/matching.hpp"

namespace kanalyze::compare {

/// How the measurements differ: gpu_differs, clock_differs, cache_differs, set_differs,
/// driver_differs and command_differs.
std::vector<Warning> differences(const Report& before, const Report& after,
                                 const std::vector<Match>& matches);

/// The report's own warnings, with program_failed unless the program ran to a good end. Each says
/// `whose` it is, such as "the baseline".
std::vector<Warning> own_warnings(const Report& report, std::string_view whose);

}  // namespace kanalyze::compare
