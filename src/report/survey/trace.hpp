#pragma once

#include <iosfwd>

#include "kanalyze/activity.hpp"
#include "model/sample.hpp"

namespace kanalyze::report {

/// Writes the run's timeline in the Trace Event Format (JSON), which Perfetto opens.
void write_trace(std::ostream& out, const activity::Run& run,
                 const std::map<int, CounterTrack>& counters = {});

}  // namespace kanalyze::report
