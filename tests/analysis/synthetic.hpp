// Synthetic launches with round numbers, for checking formulas by hand.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "analysis/analyze.hpp"
#include "metrics/sets.hpp"

namespace kanalyze::synthetic {

/// Values by role.
using Values = std::map<std::string, Number>;

/// 100 SMs with Hopper's limits.
inline Device gpu() {
  return {.chip = "GH100",
          .sm_count = 100,
          .max_threads_per_sm = 2048,
          .max_blocks_per_sm = 32,
          .registers_per_sm = 65536,
          .shared_bytes_per_sm = 233472,
          .reserved_shared_bytes_per_block = 1024};
}

/// 100 full waves in 1 ms at 1 GHz, with 1 TB/s of DRAM. Other counters of `set` read zero, unless
/// they are in `values`.
inline Launch launch(Values values = {}, const std::string& set = "sol") {
  values.merge(Values{{"duration", 1e6},
                      {"sm_clock", 1e9},
                      {"sm_active_mean", 1e6},
                      {"sm_active_max", 1e6},
                      {"occupancy", 100},
                      {"dfma_peak", 6400},
                      {"ffma_peak", 12800},
                      {"hfma_peak", 12800},
                      {"dram_peak", 1e12},
                      {"l2_sector_peak", 1e11},
                      {"l1_wavefront_peak", 1e11}});
  Launch made{.kernel = "synthetic",
              .mangled = "synthetic",
              .grid = {80000, 1, 1},
              .block = {256, 1, 1},
              .registers_per_thread = 32,
              .shared_bytes = 0,
              .occupancy = {.blocks_per_sm = 8}};
  const auto counters = std::ranges::find(metrics::builtin_sets(), set, &CounterSet::name);
  for (const auto& request : counters->counters) {
    const auto given = values.find(request.role);
    made.counters.set(request.names.front(), given != values.end() ? given->second : 0.0);
  }
  return made;
}

inline Report analysed(std::vector<Launch> launches, const Device& device = gpu()) {
  Report report{.devices = {device}, .launches = std::move(launches)};
  analysis::analyze(report);
  return report;
}

inline Launch analysed(const Launch& one, const Device& device = gpu()) {
  return analysed(std::vector{one}, device).launches.front();
}

}  // namespace kanalyze::synthetic
