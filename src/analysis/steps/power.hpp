// The energy of a step, from readings of NVML's counter.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/steps/step_finder.hpp"
#include "kanalyze/steps.hpp"

namespace kanalyze::analysis {

/// What NVML said of one GPU during a run.
struct Board {
  /// The energy counter advanced, at most `uncertain_ns` before `time_ns`.
  struct Update {
    std::int64_t time_ns = 0, uncertain_ns = 0;
    double joules = 0;
    Number sm_clock_hz;
  };
  std::vector<Update> updates;  ///< A long run keeps only some of them.
  Number resolution_ns;
  Number pcie_bytes_per_s;                     ///< The link's nominal rate, in one direction.
  std::string problem = "NVML was not read.";  ///< Why there would be no updates.
  std::int64_t most_processes = 0;             ///< That were seen to have a context on it at once.
};

/// Fills in the energy, power and clock of `steps` on `boards`, or says why they are unknown.
/// The times are those of the first step's start and the last one's end, on the boards' clock.
void add_step_energy(StepPower& power, const FoundSteps& steps, std::int64_t from_ns,
                     std::int64_t to_ns, const std::vector<const Board*>& boards);

}  // namespace kanalyze::analysis
