// Finds the step that a program repeats, from the sequence of its launches alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "kanalyze/activity.hpp"

namespace kanalyze::analysis {

struct StepSpan {
  std::int64_t call_ns = 0;  ///< When the host made its first launch.
  /// On the GPU: from the end of the step before to the end of its last kernel. The host may be
  /// many steps ahead of that.
  std::int64_t start_ns = 0, end_ns = 0;
  std::int64_t first_launch = 0;  ///< How many kernels the process launched before it.
  std::int64_t launches = 0;
  std::int64_t first_request = 0, end_request = 0;  ///< As `for_each_request` counts them.

  [[nodiscard]] std::int64_t duration_ns() const { return end_ns - start_ns; }
};

struct FoundSteps {
  std::size_t process = 0;  ///< The one with most kernel time.
  std::int64_t count = 0, warm_up_steps = 0;
  std::int64_t launches = 0;  ///< In a step. This and the duration are medians.
  double duration_ns = 0, low_ns = 0, high_ns = 0, total_ns = 0;
  StepSpan first;               ///< After warm-up.
  std::deque<StepSpan> recent;  ///< The last 4,096 after warm-up. Other work may lie between them.
  bool reaches_end = false;     ///< At most two steps' worth of launches follow the last.
};

/// Needs three steps. Reads the events twice, in memory that does not grow with their number. On a
/// trace that ends within the program's first steps, it may take a model's layers for steps.
std::optional<FoundSteps> find_steps(const activity::Run& run);

}  // namespace kanalyze::analysis
