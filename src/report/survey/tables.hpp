#pragma once

#include <vector>

#include "kanalyze/report.hpp"
#include "report/table.hpp"

namespace kanalyze::report {

/// The report's survey worded for people, most important first. Views show these ahead of the
/// launches.
std::vector<Table> survey_tables(const Report& report, bool all);

}  // namespace kanalyze::report
