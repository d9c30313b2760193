// What `diff` and `check` find. Their JSON forms have these fields.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze {

inline constexpr int comparison_schema_version = 1;

struct Shape {
  Dim3 grid{}, block{};
  std::optional<Dim3> cluster;
  bool operator==(const Shape&) const = default;
  KANALYZE_FIELDS(grid, block, cluster)
};

/// A kernel's launches in one of the two reports.
struct Timing {
  std::int64_t launches = 0;
  Number median_duration_ns, total_duration_ns;
  KANALYZE_FIELDS(launches, median_duration_ns, total_duration_ns)
};

/// Something other than time that changed, and so may explain a change in time.
struct Reason {
  std::string field;    ///< Where to look in a launch, such as "bytes.l2".
  std::string summary;  ///< Such as "DRAM bytes doubled (268 MB to 537 MB)".
  Number before, after;
  KANALYZE_FIELDS(field, summary, before, after)
};

struct KernelChange {
  std::string kernel, label;
  std::optional<Shape> shape;  ///< Empty when shapes were ignored.
  /// "slower", "faster", "changed" (in something other than time), "unchanged", "added",
  /// "removed", or "unknown" when a report lacks the duration.
  std::string status;
  std::optional<Timing> before, after;
  Number change_pct;  ///< Of the median duration.
  Number noise_pct;   ///< Unknown when there are too few launches to tell.
  std::vector<Reason> reasons;
  /// What the old launches were, where that is another kernel or shape.
  std::optional<std::string> old_kernel;
  std::optional<Shape> old_shape;
  KANALYZE_FIELDS(kernel, label, shape, status, before, after, change_pct, noise_pct, reasons,
                  old_kernel, old_shape)
};

struct Diff {
  int schema_version = comparison_schema_version;
  std::string old_report, new_report;
  double threshold_pct = 0;
  std::vector<KernelChange> changes;  ///< The largest change in time first.
  std::vector<Warning> warnings;
  KANALYZE_FIELDS(schema_version, old_report, new_report, threshold_pct, changes, warnings)
};

/// One rule's answer for one kernel and shape, or for the run as a whole.
struct GateResult {
  std::string rule;
  std::optional<std::string> kernel;
  std::string subject;  ///< The kernel's label and shape, or "report".
  std::string status;   ///< "passed", "failed" or "skipped".
  std::string code;     ///< The cause for programs, such as "above_max" or "no_match".
  std::string message;
  Number value, baseline;
  KANALYZE_FIELDS(rule, kernel, subject, status, code, message, value, baseline)
};

struct Check {
  int schema_version = comparison_schema_version;
  std::string report;
  std::optional<std::string> baseline;
  bool passed = false;
  std::vector<GateResult> results;  ///< Those of one rule stand together.
  std::vector<Warning> warnings;
  KANALYZE_FIELDS(schema_version, report, baseline, passed, results, warnings)

  [[nodiscard]] std::int64_t count(std::string_view status) const {
    return std::ranges::count(results, status, &GateResult::status);
  }
};

}  // namespace kanalyze
