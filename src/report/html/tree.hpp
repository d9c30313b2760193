#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

/// Writes the launches' time as a tree by range, module and line. Nothing when none has an origin.
void write_tree(std::ostream& out, const Report& report);

}  // namespace kanalyze::report
