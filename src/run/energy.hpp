// Energy from NVML's counter, read in the launcher so that the program never loads NVML.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/steps/power.hpp"
#include "kanalyze/device.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::run {

struct EnergyReading {
  std::int64_t time_ns = 0;
  std::map<std::string, double> joules;  ///< Since the driver was loaded, by the GPU's UUID.
  std::string problem;                   ///< Why a GPU would be missing from `joules`.
};

EnergyReading read_energy();

/// Fills in each GPU's energy and mean power between two readings, or says why they are unknown.
void add_energy(Survey& survey, const std::vector<Device>& devices, const EnergyReading& before,
                const EnergyReading& after);

/// What NVML said of each GPU during a run, by its UUID.
using Boards = std::map<std::string, analysis::Board>;

/// Notes each advance of the energy counters, on a thread of its own, in bounded memory.
class EnergySampler {
 public:
  explicit EnergySampler(bool counts_processes);
  EnergySampler(const EnergySampler&) = delete;
  EnergySampler& operator=(const EnergySampler&) = delete;
  ~EnergySampler();

  /// Stops the thread.
  Boards finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// In the order of `devices`. `reading` says why one is missing.
std::vector<analysis::Board> boards_of(const std::vector<Device>& devices, const Boards& boards,
                                       const EnergyReading& reading);

}  // namespace kanalyze::run
