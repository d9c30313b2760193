#include "run/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/units.hpp"
#include "model/modes.hpp"

namespace kanalyze::run {
namespace {

/// "40 of 960 selected launches measured, 918 failed (replay_failed)".
std::string tally(const journal::Journals& journals, std::int64_t finished, std::int64_t selected) {
  std::map<std::string_view, std::int64_t> codes;
  std::int64_t failed = 0;
  for (const auto& process : journals) {
    for (const auto& [sequence, launch] : process.launches) {
      if (const auto* skipped = std::get_if<journal::Skipped>(&launch.result)) {
        ++codes[skipped->code];
        ++failed;
      }
    }
  }
  std::string text =
      fmt::format("{} of {} selected launches measured", finished - failed, selected);
  if (failed == 0) return text;
  const auto most = std::ranges::max_element(codes, {}, [](auto& entry) { return entry.second; });
  return fmt::format("{}, {} failed ({}{})", text, failed, most->first,
                     codes.size() > 1 ? " and others" : "");
}

}  // namespace

Progress::Progress(const Plan& plan)
    : launches_per_process_(plan.options.per_kernel ? std::nullopt : plan.options.launch_count),
      by_runs_(replay_mode(plan.options) == ReplayMode::application),
      takes_all_(plan.options.kernel_names.empty() && plan.options.nvtx_include.empty() &&
                 !plan.options.launch_count && !plan.options.top) {
  for (const auto& [kernel, instances] : plan.instances)
    launches_per_process_ = launches_per_process_.value_or(0) + std::ssize(instances);
}

std::optional<std::string> Progress::line(const journal::Journals& journals, Seconds elapsed) {
  std::int64_t finished = 0, selected = 0, processes = 0;
  for (const auto& process : journals) {
    finished += process.finished_launches;
    selected += std::ssize(process.launches);
    processes += process.launches.empty() ? 0 : 1;
  }
  // The results of one window come in a burst, which says nothing of the pace.
  if (first_results_ == 0) first_results_at_ = elapsed;
  if (elapsed - first_results_at_ < Seconds(0.5)) first_results_ = finished;
  if (elapsed < next_ || finished + selected == last_count_) return std::nullopt;
  const bool is_first = std::exchange(last_count_, finished + selected) == 0;
  next_ = elapsed + std::min(elapsed, Seconds(30));

  std::string text =
      fmt::format("{:.0f} s, {}", elapsed.count(), tally(journals, finished, selected));
  if (processes > 1) text += fmt::format(" in {} processes", processes);
  if (by_runs_) text += " in this run";
  if (launches_per_process_) {
    const double all = static_cast<double>(*launches_per_process_) * static_cast<double>(processes);
    const double rest = all - static_cast<double>(finished);
    if (rest <= 0) return text + ".";
    text += fmt::format("; at most {:.0f} to go", rest);
    if (finished == first_results_) return text + ".";
    const Seconds each = (elapsed - first_results_at_) / (finished - first_results_);
    return fmt::format("{}, {}.", text, time_left(rest * each));
  }
  if (!is_first) return text + "." + pace_warning(finished, elapsed);
  // Under application replay, no launch is whole until the last run.
  return text + (by_runs_ ? ". " : ". Ctrl-C keeps them; ") + "-k and -c select fewer." +
         pace_warning(finished, elapsed);
}

/// The program's length is unknown, so this says what a usual number of launches would take.
std::string Progress::pace_warning(std::int64_t finished, Seconds elapsed) {
  constexpr std::int64_t least_launches = 50, usual_launches = 100'000;
  if (!takes_all_ || finished < least_launches || finished == first_results_) return "";
  takes_all_ = false;
  const Seconds each = (elapsed - first_results_at_) / (finished - first_results_);
  return fmt::format(
      " Every launch is being measured, at {} each, so {} of them would take {:.0f} min. 'kanalyze "
      "survey --counters "
      "PROGRAM' covers all kernels at the program's own speed.",
      format_duration(each.count() * 1e9), format_count(usual_launches),
      std::ceil(each.count() * usual_launches / 60));
}

std::string time_left(Progress::Seconds left) {
  const double s = left.count();
  if (s >= 2 * 3600) return fmt::format("about {:.0f} h left", s / 3600);
  if (s >= 2 * 60) return fmt::format("about {:.0f} min left", s / 60);
  return fmt::format("about {:.0f} s left", std::ceil(s));
}

}  // namespace kanalyze::run
