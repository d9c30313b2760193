#include "analysis/steps/power.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"

namespace kanalyze::analysis {

void add_step_energy(StepPower& power, const FoundSteps& steps, std::int64_t from_ns,
                     std::int64_t to_ns, const std::vector<const Board*>& boards) {
  const auto give_up = [&](const std::string& reason) {
    for (const char* field : {"energy_j", "mean_power_w", "error_pct", "sm_clock_hz"}) {
      power.unknown[field] = reason;
    }
    if (!power.resolution_ns) power.unknown["resolution_ns"] = reason;
  };

  double watts = 0, error = 0, clocks_hz = 0, clocks = 0;
  for (const Board* board : boards) {
    if (board->updates.empty()) return give_up(board->problem);
    power.resolution_ns = std::max(power.resolution_ns, board->resolution_ns);
    const auto time_of = &Board::Update::time_ns;
    auto first = std::ranges::lower_bound(board->updates, from_ns, {}, time_of);
    const auto end = std::ranges::upper_bound(board->updates, to_ns, {}, time_of);
    if (end - first < 4) {
      return give_up(fmt::format(
          "NVML's energy counter advances {}, and the steps took only {}. Run more of them.",
          board->resolution_ns ? "every " + format_duration(board->resolution_ns) : "too seldom",
          format_duration(steps.total_ns)));
    }
    ++first;  // The counter lags, so the first interval has some of what came before.
    const Board::Update& last = *(end - 1);
    const auto span_ns = static_cast<double>(last.time_ns - first->time_ns);
    watts += (last.joules - first->joules) / span_ns * 1e9;
    const std::int64_t uncertain_ns = std::max(first->uncertain_ns, last.uncertain_ns);
    error = std::max(error, static_cast<double>(uncertain_ns) / span_ns);
    for (; first != end; ++first) {
      clocks_hz += first->sm_clock_hz.value_or(0);
      clocks += first->sm_clock_hz ? 1 : 0;
    }
  }
  if (steps.total_ns < 0.8 * static_cast<double>(to_ns - from_ns)) {
    return give_up("Other work lies between the steps, and NVML cannot tell its energy apart.");
  }
  if (error > 0.5) {
    return give_up(
        fmt::format("NVML could be read too seldom in the {} of steps. Run more of them.",
                    format_duration(steps.total_ns)));
  }
  power.mean_power_w = watts;
  power.energy_j = watts * steps.duration_ns * 1e-9;
  power.error_pct = 100 * error;
  if (clocks > 0) {
    power.sm_clock_hz = clocks_hz / clocks;
  } else {
    power.unknown["sm_clock_hz"] = "NVML gives no clock for this GPU.";
  }
}

}  // namespace kanalyze::analysis
