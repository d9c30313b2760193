#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

struct TextStyle {
  int columns = 100;
  bool color = false;
  bool unicode = true;
  bool every_launch = false;   ///< Otherwise a long report shows one launch a kernel.
  bool every_counter = false;  ///< Otherwise only those that the user named.
};

/// The style for a file descriptor, given NO_COLOR, the locale and the terminal's width.
TextStyle style_for(int descriptor);

/// What was profiled, and on what. A run's own summary needs no such introduction.
void write_introduction(std::ostream& out, const Report& report, const TextStyle& style);

/// The summary for people, with unmeasured launches and warnings.
void write_text(std::ostream& out, const Report& report, const TextStyle& style);

}  // namespace kanalyze::report
