// Sums a report's groups of launches into the rows that a reader asked for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze {

/// `shape` keeps apart the launches of one kernel that differ in grid, block or duration.
enum class GroupBy : std::uint8_t { kernel, shape, range, operator_, line, module };
inline const std::vector<std::string> group_by_names = {"kernel",   "shape", "range",
                                                        "operator", "line",  "module"};

struct GroupRow {
  std::string name;
  /// Sums, and means weighted by time. Names, shape and origin are those of the heaviest member.
  SurveyGroup sum;
};

/// The survey's groups, or else one for each measured launch.
std::vector<SurveyGroup> groups_of(const Report& report);

/// The most time first. With `for_step`, that is a step's time, and what no step runs is left out.
std::vector<GroupRow> regroup(const std::vector<SurveyGroup>& groups, GroupBy by, bool for_step);

/// Such as "train.py:42"; empty when unknown.
std::string line_text(const std::optional<Origin>& origin);
/// Such as "aten::mm (backward)"; empty when unknown.
std::string operator_text(const std::optional<Origin>& origin);

}  // namespace kanalyze
