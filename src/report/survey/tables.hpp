#pragma once

#include <vector>

#include "kanalyze/survey.hpp"
#include "report/table.hpp"

namespace kanalyze::report {

/// A survey worded for people, most important first. Views show these ahead of the launches.
std::vector<Table> survey_tables(const Survey& survey, bool all);

}  // namespace kanalyze::report
