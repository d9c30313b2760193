// For --top in one run: a process that seems to repeat a step holds, and the launcher answers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "kanalyze/fields.hpp"

namespace kanalyze::journal {

/// Launches of one kernel in a step that has passed. Those of a later step are a multiple of
/// `period` further on.
struct StepChoice {
  std::int64_t period = 1;
  std::vector<std::int64_t> instances;
  KANALYZE_FIELDS(period, instances)

  [[nodiscard]] bool repeats(std::int64_t chosen, std::int64_t instance) const {
    return (instance - chosen) % period == 0;
  }
};

struct StepAnswer {
  bool ask_again = false;
  bool stop = false;                          ///< For --kill, when another run is to measure.
  std::map<std::string, StepChoice> kernels;  ///< To measure, by mangled name.
  std::int64_t most_launches = 0;             ///< After these, the step has failed to come again.
  KANALYZE_FIELDS(ask_again, stop, kernels, most_launches)
};

/// The file that answers a process's question with that number, from 1.
inline std::filesystem::path answer_path(const std::filesystem::path& directory, std::int64_t pid,
                                         std::int64_t question) {
  return directory / (std::to_string(pid) + "-" + std::to_string(question) + ".answer");
}

}  // namespace kanalyze::journal
