#pragma once

#include "kanalyze/comparison.hpp"

namespace kanalyze::compare {

struct DiffOptions {
  /// Two runs differ by more than the launches within one do, so noise alone is too low a bar.
  double threshold_pct = 2;
  bool ignore_shape = false;
};

/// Frees what `diff` does not read, which is most of a launch.
void slim_for_diff(Launch& launch);

/// What changed from one report to the other. The caller fills in the reports' names.
Diff diff(const Report& before, const Report& after, const DiffOptions& options = {});

}  // namespace kanalyze::compare
