#pragma once

#include <iosfwd>

#include "kanalyze/activity.hpp"

namespace kanalyze::report {

/// Writes the run's timeline in the Trace Event Format (JSON), which Perfetto opens.
void write_trace(std::ostream& out, const activity::Run& run);

}  // namespace kanalyze::report
