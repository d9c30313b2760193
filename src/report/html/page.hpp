// The frame that every HTML page shares: one file, which may load nothing else.
#pragma once

#include <iosfwd>
#include <string_view>

namespace kanalyze::report {

/// Writes everything up to and including the page's heading.
void begin_page(std::ostream& out, std::string_view title);
void end_page(std::ostream& out);

/// The text of a file in assets/ or third_party/chart.js/.
std::string_view asset(std::string_view path);

}  // namespace kanalyze::report
