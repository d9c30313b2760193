// The step that a program repeats, and what holds it up.
#pragma once

#include <array>
#include <cstdint>
#include <map>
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

/// What a step costs in energy, and the parts of it in which that may buy nothing.
struct StepPower {
  /// From NVML's energy counter, for the whole boards that the step uses, other users included.
  Number energy_j, mean_power_w;
  Number error_pct;        ///< What the counter's updates leave open of those two.
  Number resolution_ns;    ///< The time between two updates of the counter, as observed.
  Number sm_clock_hz;      ///< The mean during the steps.
  double idle_ns = 0;      ///< While the GPU has no work.
  double slack_ns = 0;     ///< While it works and nothing waits for that work.
  Number memory_bound_ns;  ///< In kernels that sampled counters show to be bound by memory.
  /// Why a field is null, by its name.
  std::map<std::string, std::string> unknown;
  KANALYZE_FIELDS(energy_j, mean_power_w, error_pct, resolution_ns, sm_clock_hz, idle_ns, slack_ns,
                  memory_bound_ns, unknown)
};

/// The launches that a program repeats. Of several processes, it is the one with most kernel time.
struct Steps {
  std::int64_t count = 0;     ///< Without warm-up.
  double duration_ns = 0;     ///< The median.
  std::int64_t launches = 0;  ///< In one step.
  TimeBreakdown time;         ///< Of one step. `startup_ns` is allocation.
  SurveyVerdict verdict;
  double low_ns = 0, high_ns = 0;  ///< A tenth of the steps are shorter, and a tenth longer.
  double total_ns = 0;             ///< Of all `count` steps.
  /// From the start of the run to the first step that counts: imports, autotuning and warm-up.
  double before_ns = 0;
  std::int64_t before_launches = 0;
  std::int64_t warm_up_steps = 0;  ///< The slow first steps, which are part of `before_ns`.
  std::int64_t examined = 0;       ///< How many steps the figures for one step are a mean of.
  std::int64_t pid = 0;
  std::optional<int> rank;
  StepPower power;
  KANALYZE_FIELDS(count, duration_ns, launches, time, verdict, low_ns, high_ns, total_ns, before_ns,
                  before_launches, warm_up_steps, examined, pid, rank, power)
};

/// The time saved when the timeline is replayed with each launch of one kernel shortened by 25, 50,
/// 75 and 100 %.
struct Shortening {
  std::array<double, 4> run_ns{};
  std::optional<std::array<double, 4>> step_ns;  ///< Null when the run has no steps.
  KANALYZE_FIELDS(run_ns, step_ns)
};

/// Time in which the GPU had nothing to do, by where the host was.
struct GpuWait {
  std::optional<Origin> origin;  ///< Of `call`, or else of the launch that ended the wait.
  std::int64_t count = 0;
  double total_ns = 0;  ///< With `count`, for the run from its first GPU work to its last.
  /// The CUDA function that the host was in. Null for the program's own code, which lies between
  /// `after` and `origin`.
  std::optional<std::string> call;
  std::optional<Origin> after;
  std::string next;  ///< The label of the kernel, or the kind of copy, that ended the longest wait.
  Number step_count, step_ns;  ///< For a mean step. Null when the run has no steps.
  KANALYZE_FIELDS(origin, count, total_ns, call, after, next, step_count, step_ns)
};

/// A flaw in how the program drives the GPU, as opposed to one inside a kernel.
struct ProgramFinding {
  /// `id` is "launch_bound", "fusable_chain", "needless_sync", "read_back", "pageable_copy",
  /// "unhidden_copy" or "allocation_in_step". The other three are whole sentences.
  std::string id, summary, evidence, advice;
  std::optional<Origin> origin;
  Number saved_ns;  ///< An estimate: for a step, or for the run when it has no steps.
  Number speedup;   ///< Of that step or run.
  KANALYZE_FIELDS(id, summary, evidence, advice, origin, saved_ns, speedup)
};

}  // namespace kanalyze
