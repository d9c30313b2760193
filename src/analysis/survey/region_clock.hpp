#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kanalyze/activity.hpp"

namespace kanalyze::analysis {

/// A clock that starts with the run and stands still outside its region.
class RegionClock {
 public:
  explicit RegionClock(const activity::Run& run) {
    if (run.region.empty()) parts_.push_back({run.start_ns, run.end_ns, 0});
    std::int64_t passed_ns = 0;
    for (const auto& [start_ns, end_ns] : run.region) {
      parts_.push_back({start_ns, end_ns, passed_ns});
      passed_ns += end_ns - start_ns;
    }
  }

  std::int64_t operator()(std::int64_t time_ns) const {
    const auto after = std::ranges::upper_bound(parts_, time_ns, {}, &Part::start_ns);
    if (after == parts_.begin()) return 0;
    const Part& part = *std::prev(after);
    return part.passed_ns + std::min(time_ns, part.end_ns) - part.start_ns;
  }

  /// The first moment at which this clock shows `passed_ns`.
  [[nodiscard]] std::int64_t when(std::int64_t passed_ns) const {
    const auto after = std::ranges::lower_bound(parts_, passed_ns, {}, &Part::passed_ns);
    const Part& part = after == parts_.begin() ? *after : *std::prev(after);
    return part.start_ns + passed_ns - part.passed_ns;
  }

 private:
  struct Part {
    std::int64_t start_ns, end_ns, passed_ns;
  };
  std::vector<Part> parts_;
};

}  // namespace kanalyze::analysis
