#pragma once

#include <vector>

#include "analysis/compare/matching.hpp"

namespace kanalyze::compare {

/// What changed beyond noise other than time, the likeliest cause of a change in time first.
/// Both sides of `match` have launches.
std::vector<Reason> reasons_for(const Match& match);

}  // namespace kanalyze::compare
