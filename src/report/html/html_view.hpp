#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

/// The interactive report: one file that works offline and holds every launch.
void write_html(std::ostream& out, const Report& report, bool every_counter = false);

}  // namespace kanalyze::report
