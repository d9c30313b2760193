#include "analysis/analyze.hpp"

#include <fmt/format.h>

#include <deque>

#include "analysis/rollup.hpp"
#include "analysis/steps.hpp"
#include "analysis/survey/gains.hpp"
#include "kanalyze/error.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::analysis {
namespace {

/// Clears what an earlier analysis derived, and keeps what was recorded.
void reset(Launch& launch) {
  launch.estimated = false;
  launch.speed_of_light = {};
  launch.flops = {};
  launch.peak = {};
  launch.occupancy = {.blocks_per_sm = launch.occupancy.blocks_per_sm};
  launch.roofline.reset();
  launch.efficiency.reset();
  launch.stalls.clear();
  launch.instruction_mix.clear();
  launch.verdict = {};
  launch.findings.clear();
  std::erase_if(launch.unknown, [](const auto& entry) { return !is_about_code(entry.first); });
}

}  // namespace

void analyze(Report& report) {
  std::deque<Readings> readings(report.devices.begin(), report.devices.end());
  for (Launch& launch : report.launches) {
    const auto device = static_cast<std::size_t>(launch.device);
    if (device >= readings.size()) {
      throw Error(fmt::format("launch {} ran on device {}, which the report does not list.",
                              launch.id, launch.device));
    }
    reset(launch);
    readings[device].load(launch);
    std::optional<Device> part;
    if (launch.sm_count > 0) part.emplace(report.devices[device]).sm_count = *launch.sm_count;
    const Subject subject{launch, part ? *part : report.devices[device], readings[device]};
    for (const auto step :
         {derive_throughput, derive_tensor_flops, derive_occupancy, derive_roofline,
          derive_efficiency, derive_stalls, derive_instruction_mix, derive_library, derive_findings,
          derive_verdict}) {
      step(subject);
    }
  }
  report.kernels = roll_up(report.launches);
  if (report.survey && report.survey->gains) {
    report.survey->gains = rank_gains(report);
    report.survey->gains_cover_pct = gains_cover_pct(report);
  }
}

}  // namespace kanalyze::analysis
