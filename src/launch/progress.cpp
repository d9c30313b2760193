#include "launch/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kanalyze::launch {

Progress::Progress(const Options& options)
    : launches_per_process_(options.per_kernel ? std::nullopt : options.launch_count),
      by_runs_(options.replay_mode == "application") {}

std::optional<std::string> Progress::line(const Captures& captures, Seconds elapsed) {
  if (elapsed < next_) return std::nullopt;
  std::int64_t finished = 0, selected = 0, processes = 0;
  for (const auto& capture : captures) {
    finished += capture.finished_launches;
    selected += std::ssize(capture.launches);
    processes += capture.launches.empty() ? 0 : 1;
  }
  if (finished + selected == last_count_) return std::nullopt;
  const bool is_first = std::exchange(last_count_, finished + selected) == 0;
  next_ = elapsed + std::min(elapsed, Seconds(30));

  std::string text =
      fmt::format("{:.0f} s, {} of {} selected launches done", elapsed.count(), finished, selected);
  if (processes > 1) text += fmt::format(" in {} processes", processes);
  if (launches_per_process_) return text + fmt::format(" (-c {}).", *launches_per_process_);
  if (!is_first) return text + ".";
  // Under application replay, no launch is whole until the last run.
  return text + (by_runs_ ? " in this run. " : ". Ctrl-C keeps them; ") + "-k and -c select fewer.";
}

}  // namespace kanalyze::launch
