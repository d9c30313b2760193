#include "report/survey/step_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "model/regroup.hpp"
#include "report/survey/rows.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_savings = 4, most_waits = 3, most_name_bytes = 40;

std::string parts_sentence(const Steps& steps) {
  const TimeBreakdown& time = steps.time;
  Phrases parts;
  for (const auto& [name, ns] :
       {std::pair("kernels", time.kernels_ns), std::pair("transfers", time.transfers_ns),
        std::pair("launch overhead", time.launch_overhead_ns),
        std::pair("allocation", time.startup_ns), std::pair("host", time.host_ns)}) {
    if (ns >= 0.002 * steps.duration_ns) parts.add(fmt::format("{} {}", name, format_duration(ns)));
  }
  return "It goes to " + parts.joined() + ".";
}

std::string power_sentence(const StepPower& power) {
  std::string energy = "unknown.";
  if (power.energy_j) {
    energy = fmt::format("{} +- {} at {}.", format_scaled(power.energy_j, "J"),
                         format_percent(power.error_pct), format_scaled(power.mean_power_w, "W"));
  } else if (const auto reason = power.unknown.find("energy_j"); reason != power.unknown.end()) {
    energy += " " + reason->second;
  }
  Phrases parts;
  parts.add(fmt::format("The GPU is idle for {}", format_duration(power.idle_ns)));
  parts.add(fmt::format("has slack for {}", format_duration(power.slack_ns)));
  const std::string clock =
      power.sm_clock_hz ? " at " + format_scaled(power.sm_clock_hz, "Hz") : "";
  parts.add(power.memory_bound_ns, format_duration, "runs memory-bound kernels for {}" + clock);
  return fmt::format("Energy: {} {}.", energy, parts.joined());
}

struct Saving {
  std::string id, where, advice;
  Number saved_ns, speedup;
};

std::vector<Saving> savings_of(const Survey& survey) {
  std::vector<Saving> savings;
  savings.reserve(survey.findings.size());
  for (const ProgramFinding& finding : survey.findings) {
    savings.push_back({finding.id, line_text(finding.origin),
                       fmt::format("{} {} {}", finding.summary, finding.evidence, finding.advice),
                       finding.saved_ns, finding.speedup});
  }
  // Without steps, the kernels' gains have a table of their own.
  for (const Gain& gain : survey.steps&& survey.gains ? *survey.gains : std::vector<Gain>()) {
    savings.push_back({gain.finding, gain.label, gain.summary + " " + gain.advice,
                       gain.step_saved_ns, gain.step_speedup});
  }
  std::erase_if(savings,
                [](const Saving& saving) { return saving.saved_ns <= 0 && saving.saved_ns; });
  std::ranges::stable_sort(savings, std::greater(), &Saving::saved_ns);
  return savings;
}

std::string host_place(const GpuWait& wait) {
  const std::string line = line_text(wait.origin), after = line_text(wait.after);
  if (wait.call) return *wait.call + (line.empty() ? "" : " at " + line);
  if (line.empty()) return "its own code";
  return after.empty() || after == line
             ? "its own code before " + line
             : fmt::format("its own code between {} and {}", after, line);
}

}  // namespace

std::string verdict_sentence(const SurveyVerdict& verdict) {
  static const std::map<std::string, const char*> headlines = {
      {"kernels", "BOUND BY KERNELS"},
      {"transfers", "BOUND BY TRANSFERS"},
      {"launch_overhead", "BOUND BY LAUNCH OVERHEAD"},
      {"startup", "BOUND BY ALLOCATION AND START-UP"},
      {"host", "BOUND BY THE HOST"}};
  const auto found = headlines.find(verdict.bound.value_or(""));
  return fmt::format("{}: {}", found != headlines.end() ? found->second : "NO VERDICT",
                     verdict.reason);
}

Table step_table(const Survey& survey) {
  const Steps& steps = *survey.steps;
  Table table{
      fmt::format("A step takes {} and has {} (median of {}{})", format_duration(steps.duration_ns),
                  counted(steps.launches, "launch", "launches"), counted(steps.count, "step"),
                  steps.rank ? fmt::format(" of rank {}", *steps.rank) : "")};
  table.notes = {
      verdict_sentence(steps.verdict), parts_sentence(steps), power_sentence(steps.power),
      fmt::format("Start-up, warm-up and autotuning took {} of the run's {}, and the steps {}.",
                  format_duration(steps.before_ns), format_duration(survey.wall_ns),
                  format_duration(steps.total_ns))};
  return table;
}

Table savings_table(const Survey& survey, bool all) {
  const std::vector<Saving> savings = savings_of(survey);
  Table table{survey.steps ? "What would shorten a step (estimates)"
                           : "What would shorten the run (estimates)",
              {{"Finding"}, {"Where"}, {"Saves", right}, {"Gain", right}}};
  for (const Saving& saving : first(savings, most_savings, all, table)) {
    table.rows.push_back(
        {saving.id, elide(saving.where, all ? 200 : most_name_bytes),
         format_duration(saving.saved_ns),
         saving.speedup ? fmt::format("{:.2f}x", *saving.speedup) : std::string(unknown_text)});
    if (all) table.notes.push_back(fmt::format("{}. {}", table.rows.size(), saving.advice));
  }
  if (!all && !savings.empty())
    table.notes.insert(table.notes.begin(), "First: " + savings.front().advice);
  return table;
}

Table gpu_waits_table(const Survey& survey, bool all) {
  const auto time = [&](const GpuWait& wait) {
    return survey.steps ? wait.step_ns.value_or(0) : wait.total_ns;
  };
  const double least_ns =
      all ? 0 : 0.02 * (survey.steps ? survey.steps->duration_ns : survey.wall_ns);
  std::vector<GpuWait> waits = survey.gpu_waits;
  std::erase_if(waits, [&](const GpuWait& wait) { return time(wait) <= least_ns; });
  std::ranges::stable_sort(waits, std::greater(), time);
  Table table{survey.steps ? "Where the GPU waits for the host in a step"
                           : "Where the GPU waits for the host",
              {{"The host is in"}, {"Before"}, {"Count", right}, {"Time", right}}};
  for (const GpuWait& wait : first(waits, most_waits, all, table)) {
    table.rows.push_back({host_place(wait), elide(wait.next, all ? 200 : 24),
                          survey.steps ? format_number(wait.step_count) : format_count(wait.count),
                          format_duration(time(wait))});
  }
  return table;
}

}  // namespace kanalyze::report
