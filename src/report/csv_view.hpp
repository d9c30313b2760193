#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

/// The list of the report that becomes the rows. `survey` means the survey's kernels.
enum class Rows { launches, kernels, unmeasured, survey };

/// One header row of dotted JSON paths, then numbers in base units. Unknown values are empty.
void write_csv(std::ostream& out, const Report& report, Rows rows);

}  // namespace kanalyze::report
