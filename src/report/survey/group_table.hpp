#pragma once

#include "model/regroup.hpp"
#include "report/table.hpp"

namespace kanalyze::report {

/// The report's launches by kernel, shape, range, operator, line or module, for one step if it has
/// steps, and with their sampled figures. Unless `all` is set it has `most` rows, and long names
/// are cut.
Table group_table(const Report& report, GroupBy by, std::size_t most, bool all);

}  // namespace kanalyze::report
