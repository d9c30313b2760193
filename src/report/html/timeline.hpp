#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

/// Writes the section and the data that assets/timeline.js draws. The report must have samples.
void write_timeline(std::ostream& out, const Report& report);

}  // namespace kanalyze::report
