#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "analysis/analyze.hpp"
#include "gpu/profiled.hpp"

namespace kanalyze::test {

/// A recording in fixtures/analysis under today's analysis, after `change` to each of its launches.
inline Report analysed(const std::string& name, const std::function<void(Launch&)>& change = {}) {
  Report report = read_report(fixture("analysis/" + name + ".json"));
  if (change) std::ranges::for_each(report.launches, change);
  analysis::analyze(report);
  return report;
}

}  // namespace kanalyze::test
