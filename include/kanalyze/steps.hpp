// The step that a program repeats, and what holds it up.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"
#include "kanalyze/origin.hpp"

namespace kanalyze {

/// Each moment counts once, so these add up to the wall time.
struct TimeBreakdown {
  double kernels_ns = 0, transfers_ns = 0, launch_overhead_ns = 0, startup_ns = 0, host_ns = 0;
  KANALYZE_FIELDS(kernels_ns, transfers_ns, launch_overhead_ns, startup_ns, host_ns)
};

struct SurveyVerdict {
  /// "kernels", "transfers", "launch_overhead", "startup" (with allocation) or "host".
  std::optional<std::string> bound;
  std::string reason;
  KANALYZE_FIELDS(bound, reason)
};

struct Steps {
  std::int64_t count = 0;
  double duration_ns = 0;  ///< The median.
  std::int64_t launches = 0;
  TimeBreakdown time;
  SurveyVerdict verdict;
  KANALYZE_FIELDS(count, duration_ns, launches, time, verdict)
};

/// Time in which the GPU had nothing to do, by where the host was.
struct GpuWait {
  std::optional<Origin> origin;
  std::int64_t count = 0;
  double total_ns = 0;
  KANALYZE_FIELDS(origin, count, total_ns)
};

/// A flaw in how the program drives the GPU, as opposed to one inside a kernel.
struct ProgramFinding {
  std::string id, summary, evidence, advice;
  std::optional<Origin> origin;
  Number saved_ns;  ///< An estimate: for a step, or for the run when it has no steps.
  KANALYZE_FIELDS(id, summary, evidence, advice, origin, saved_ns)
};

}  // namespace kanalyze
