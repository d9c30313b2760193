#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"
#include "report/text_view.hpp"

namespace kanalyze::report {

/// The interactive report: one file that works offline and holds every launch.
void write_html(std::ostream& out, const Report& report, const TextStyle& style);

}  // namespace kanalyze::report
