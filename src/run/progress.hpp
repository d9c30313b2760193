#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "journal/reader.hpp"
#include "kanalyze/plan.hpp"

namespace kanalyze::run {

/// Words a long run's progress. The program shares the terminal, so these are whole lines, ever
/// further apart, and never a line that is redrawn over the program's own output.
class Progress {
 public:
  using Seconds = std::chrono::duration<double>;

  explicit Progress(const Plan& plan);

  /// The line to show at `elapsed` into the run, when one is due and there is news.
  std::optional<std::string> line(const journal::Journals& journals, Seconds elapsed);

 private:
  std::string pace_warning(std::int64_t finished, Seconds elapsed);

  std::optional<std::int64_t> launches_per_process_;
  bool by_runs_;
  bool takes_all_;  ///< Nothing narrows the selection, and the user has not been told yet.
  Seconds next_{3};
  std::int64_t last_count_ = 0;
  /// The pace counts from the first results, since start-up does not recur.
  Seconds first_results_at_{};
  std::int64_t first_results_ = 0;
};

/// "about 40 s left" or "about 12 min left".
std::string time_left(Progress::Seconds left);

}  // namespace kanalyze::run
