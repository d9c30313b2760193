// Counter sets: the built-in ones from metrics/sets, and users' own files.
#pragma once

#include <string>
#include <vector>

#include "kanalyze/plan.hpp"

namespace kanalyze::metrics {

/// Smallest first.
const std::vector<CounterSet>& builtin_sets();

/// The counters that are sampled over time. Their roles are those of model/sample.hpp.
CounterSet sampled_set();

/// A built-in set by name, else the set in a file. Throws Error with a suggestion.
CounterSet load_set(const std::string& name_or_path);

}  // namespace kanalyze::metrics
