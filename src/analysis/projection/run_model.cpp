#include "analysis/projection/run_model.hpp"

#include <algorithm>

#include "analysis/survey/calls.hpp"

namespace kanalyze::analysis {
namespace {

/// Only the time on the wire scales. What a copy takes beyond that is its latency.
double estimate_copies(const SurveyCopies& copies, const GpuModel& from, const GpuModel& to) {
  const auto rate = [&](const GpuModel& gpu) -> Number {
    if (copies.direction == "memset") return gpu.dram_bytes_per_s;
    if (copies.direction == "device_to_device") return gpu.dram_bytes_per_s / 2;
    const bool crosses =
        copies.direction == "host_to_device" || copies.direction == "device_to_host";
    return crosses ? gpu.host_link_bytes_per_s : std::nullopt;
  };
  if (!rate(from) || !rate(to)) return copies.total_ns;
  const double wire_ns =
      std::min(copies.total_ns, 1e9 * static_cast<double>(copies.bytes) / *rate(from));
  const double wire_after_ns = wire_ns * *rate(from) / *rate(to);
  // The host's staging paces a pageable copy, unless the link is slower still.
  return copies.pageable ? std::max(copies.total_ns, wire_after_ns)
                         : copies.total_ns - wire_ns + wire_after_ns;
}

double estimate_transfers(const Survey& survey, double kernels_after_ns, const GpuModel& from,
                          const GpuModel& to) {
  double before_ns = 0, after_ns = 0;
  for (const SurveyCopies& copies : survey.copies) {
    before_ns += copies.total_ns;
    after_ns += estimate_copies(copies, from, to);
  }
  if (before_ns <= 0) return survey.time.transfers_ns;
  const double unhidden_ns = survey.gpu_busy_pct / 100 * survey.wall_ns - survey.time.kernels_ns;
  const double scale = after_ns / before_ns;
  double unhidden_after_ns = unhidden_ns * scale;
  // Kernels cannot hide more than their own length of a GPU's copies.
  for (const SurveyGpu& gpu : survey.gpus) {
    unhidden_after_ns = std::max(unhidden_after_ns, gpu.copy_ns * scale - kernels_after_ns);
  }
  return survey.time.transfers_ns - unhidden_ns + unhidden_after_ns;
}

/// The time that a process spends issuing launches, which no GPU shortens.
double issuing_ns(const Survey& survey) {
  const auto in_launch_calls = [](const std::vector<SurveyCalls>& functions) {
    double total_ns = 0;
    for (const SurveyCalls& calls : functions) {
      if (classify_call(calls.name) == CallKind::launch) total_ns += calls.total_ns;
    }
    return total_ns;
  };
  return (in_launch_calls(survey.api) - in_launch_calls(survey.waits)) /
         static_cast<double>(std::max<std::int64_t>(1, survey.processes));
}

}  // namespace

ProjectedRun estimate_run(const Survey& survey, const Projection& projection) {
  double all_ns = 0;
  for (const SurveyKernel& kernel : survey.kernels) all_ns += kernel.total_ns;
  const TimeBreakdown& before = survey.time;
  TimeBreakdown after = before;
  after.kernels_ns *= (all_ns - projection.measured_ns + projection.estimated_ns) / all_ns;
  after.transfers_ns =
      estimate_transfers(survey, after.kernels_ns, projection.source, projection.target);
  // Shorter kernels stop hiding the launch calls.
  const double issue_ns =
      std::min(issuing_ns(survey), before.kernels_ns + before.launch_overhead_ns);
  after.launch_overhead_ns = std::max(before.launch_overhead_ns, issue_ns - after.kernels_ns);

  const double wall_ns = after.kernels_ns + after.transfers_ns + after.launch_overhead_ns +
                         after.startup_ns + after.host_ns;
  return {.measured = before,
          .estimated = after,
          .measured_wall_ns = survey.wall_ns,
          .estimated_wall_ns = wall_ns,
          .estimated_speedup = survey.wall_ns / wall_ns,
          .covered_pct = 100 * projection.measured_ns / all_ns};
}

}  // namespace kanalyze::analysis
