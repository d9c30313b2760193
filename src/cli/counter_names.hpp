#pragma once

#include <vector>

#include "kanalyze/plan.hpp"

namespace kanalyze::cli {

/// Throws Error, with a suggestion, for a request that no chip can serve. One that only other
/// chips can serve passes, and the report then says that it is missing.
void refuse_unknown_counters(const std::vector<CounterRequest>& requests);

}  // namespace kanalyze::cli
