// Synthetic reports, for cases that a recording does not offer.
#pragma once

#include <string>
#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze::test {

inline const std::vector<double> steady_us = {100, 100.2, 99.8, 100.1, 99.9};

inline std::vector<double> scaled(std::vector<double> values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

inline void add_kernel(Report& report, const std::string& name,
                       const std::vector<double>& durations_us = steady_us,
                       std::int64_t grid = 64) {
  for (const double duration_us : durations_us) {
    Launch& launch = report.launches.emplace_back();
    launch.kernel = name;
    launch.mangled = "_Z" + name;
    launch.grid = {grid, 1, 1};
    launch.block = {256, 1, 1};
    launch.registers_per_thread = 32;
    launch.cache = "cold";
    launch.duration_ns = 1000 * duration_us;
    launch.sm_clock_hz = 1.98e9;
    launch.speed_of_light.dram_pct = 90;
    launch.bytes.dram_read = launch.bytes.dram_write = 100e6;
    launch.verdict.bound = "memory";
    launch.verdict.limiter = "dram";
  }
}

/// A good run of one memory-bound kernel, "triad".
inline Report synthetic_report(const std::vector<double>& durations_us = steady_us) {
  Report report = {.command = {"./app"}, .exit_code = 0};
  report.devices.push_back({.name = "Synthetic GPU", .chip = "GH100", .sm_count = 132});
  add_kernel(report, "triad", durations_us);
  return report;
}

inline std::vector<std::string> codes(const std::vector<Warning>& warnings) {
  std::vector<std::string> found;
  found.reserve(warnings.size());
  for (const auto& warning : warnings) found.push_back(warning.code);
  return found;
}

}  // namespace kanalyze::test
