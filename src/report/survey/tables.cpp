#include "report/survey/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/units.hpp"
#include "report/sampled/limits.hpp"
#include "report/survey/group_table.hpp"
#include "report/survey/rows.hpp"
#include "report/survey/step_tables.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_calls = 8, most_gains = 5;

/// What the measured launches could not tell; empty when they have gains and cover everything.
std::string gains_caveat(const Survey& survey) {
  if (survey.gains_cover_pct == 0)
    return "Unknown: no measured launch has the counters that findings need.";
  Phrases sentences;
  if (survey.gains_cover_pct < 99) {
    sentences.add(fmt::format("Only {} of kernel time was examined.",
                              format_percent(survey.gains_cover_pct)));
  }
  if (survey.gains->empty())
    sentences.add("The measured kernels have no finding with an estimated gain.");
  return sentences.joined(" ");
}

Table gains_table(const Survey& survey, bool all) {
  const std::vector<Gain>& gains = *survey.gains;
  Table table{"What would gain most overall (estimates)",
              {{"Kernel"},
               {"Finding"},
               {"Share of run", right},
               {"Kernel gain", right},
               {"Saves", right},
               {"Run gain", right}}};
  if (survey.verdict.bound != "kernels") {
    table.notes.push_back("More is to be gained outside the kernels. " + survey.verdict.reason);
  }
  if (std::string caveat = gains_caveat(survey); !caveat.empty())
    table.notes.push_back(std::move(caveat));
  if (gains.empty()) return table;
  table.notes.push_back(fmt::format("Among the kernels, start with {}: {} {}", gains[0].label,
                                    gains[0].summary, gains[0].advice));
  for (const Gain& gain : first(gains, most_gains, all, table)) {
    table.rows.push_back({gain.label, gain.finding, format_percent(gain.kernel_run_pct),
                          fmt::format("{:.2f}x", gain.kernel_speedup),
                          format_duration(gain.saved_ns),
                          fmt::format("{:.2f}x", gain.run_speedup)});
  }
  return table;
}

Table time_table(const Survey& survey) {
  const TimeBreakdown& time = survey.time;
  Table table{"Where the run's " + format_duration(survey.wall_ns) + " went",
              {{"Part"}, {"Time", right}, {"Share", right}}};
  for (const auto& [name, ns] :
       {std::pair("Kernels", time.kernels_ns), std::pair("Transfers", time.transfers_ns),
        std::pair("Launch overhead", time.launch_overhead_ns),
        std::pair("Allocation and start-up", time.startup_ns), std::pair("Host", time.host_ns)}) {
    const Number share = survey.wall_ns > 0 ? Number(100 * ns / survey.wall_ns) : Number();
    table.rows.push_back({name, format_duration(ns), format_percent(share)});
  }
  table.notes.push_back(verdict_sentence(survey.verdict));
  return table;
}

Table kernels_table(const std::vector<SurveyKernel>& kernels, std::size_t most, bool all) {
  Table table{"Kernels by total time",
              {{"Kernel"},
               {"Launches", right},
               {"Total", right},
               {"Of run", right},
               {"Mean", right},
               {"Min", right},
               {"Max", right}}};
  for (const SurveyKernel& kernel : first(kernels, most, all, table)) {
    table.rows.push_back({kernel.label, format_count(kernel.launches),
                          format_duration(kernel.total_ns), format_percent(kernel.run_pct),
                          format_duration(kernel.mean_ns), format_duration(kernel.min_ns),
                          format_duration(kernel.max_ns)});
  }
  return table;
}

Table copies_table(const std::vector<SurveyCopies>& copies) {
  Table table{
      "Copies",
      {{"Direction"}, {"Count", right}, {"Bytes", right}, {"Time", right}, {"Bandwidth", right}}};
  for (const SurveyCopies& row : copies) {
    table.rows.push_back({spaced(row.direction) + (row.pageable ? " (pageable)" : ""),
                          format_count(row.count), format_bytes(static_cast<double>(row.bytes)),
                          format_duration(row.total_ns), format_bandwidth(row.bytes_per_s)});
  }
  if (std::ranges::any_of(copies, &SurveyCopies::pageable)) {
    table.notes.emplace_back(
        "Pageable copies go through a staging buffer and hold up the calling thread; memory from "
        "cudaMallocHost does neither.");
  }
  return table;
}

Table calls_table(std::string title, const std::vector<SurveyCalls>& calls, bool all) {
  Table table{std::move(title), {{"Call"}, {"Count", right}, {"Total", right}, {"Longest", right}}};
  for (const SurveyCalls& row : first(calls, most_calls, all, table)) {
    table.rows.push_back({row.name, format_count(row.calls), format_duration(row.total_ns),
                          format_duration(row.max_ns)});
  }
  return table;
}

Table job_table(const Survey& survey) {
  Table table{"The job as a whole",
              {{"GPU"},
               {"Busy", right},
               {"Kernels", right},
               {"Copies", right},
               {"Overlap", right},
               {"Peak memory", right},
               {"Mean power", right},
               {"Energy", right}}};
  for (const SurveyGpu& gpu : survey.gpus) {
    table.rows.push_back({std::to_string(gpu.device), format_percent(gpu.busy_pct),
                          format_duration(gpu.kernel_ns), format_duration(gpu.copy_ns),
                          format_duration(gpu.overlap_ns),
                          format_bytes(static_cast<double>(gpu.peak_memory_bytes)),
                          format_scaled(gpu.mean_power_w, "W"), format_scaled(gpu.energy_j, "J")});
  }
  table.notes.push_back(
      fmt::format("{}, {}, {}, {}, {}.", counted(survey.processes, "process", "processes"),
                  counted(survey.contexts, "context"), counted(survey.streams, "stream"),
                  counted(survey.launches, "launch", "launches"),
                  counted(survey.dropped_records, "dropped record")));
  for (const auto& [field, reason] : survey.unknown) {
    if (field != "steps") table.notes.push_back(fmt::format("No {}: {}", field, reason));
  }
  return table;
}

bool has_modules(const Survey& survey) {
  return std::ranges::any_of(survey.groups,
                             [](auto& group) { return group.origin && group.origin->module; });
}

bool has_lines(const Survey& survey) {
  return std::ranges::any_of(survey.groups,
                             [](auto& group) { return !line_text(group.origin).empty(); });
}

}  // namespace

std::vector<Table> survey_tables(const Report& report, bool all) {
  const Survey& survey = *report.survey;
  // --top has its measured kernels to show too, and a step says more than the run's totals.
  const bool is_top = !report.launches.empty(), whole_run = all || (!survey.steps && !is_top);
  const bool by_shape = survey.steps || !report.sampling.empty();
  std::vector<Table> tables;
  const auto add = [&](Table table) {
    if (!table.rows.empty()) tables.push_back(std::move(table));
  };
  if (survey.steps) tables.push_back(step_table(survey));
  if (!survey.steps && survey.gains) tables.push_back(gains_table(survey, all));
  if (!survey.steps) add(time_table(survey));
  if (survey.steps && survey.gains) {
    tables.push_back(savings_table(survey, all));
    if (std::string caveat = gains_caveat(survey); !caveat.empty())
      tables.back().notes.push_back(std::move(caveat));
  } else if (!survey.findings.empty()) {
    add(savings_table(survey, all));
  }
  if (has_lines(survey) && (survey.steps || all))
    add(group_table(report, GroupBy::line, is_top ? 4 : 6, all));
  const bool by_module = survey.steps && !is_top && has_modules(survey);
  if (by_module) add(group_table(report, GroupBy::module, 4, all));
  const std::size_t most_kernels = is_top || by_module ? 6 : survey.steps ? 10 : 15;
  if (by_shape) add(group_table(report, GroupBy::shape, most_kernels, all));
  if (all || (!is_top && survey.steps)) add(gpu_waits_table(survey, all));
  add(limits_table(report, all));
  if (survey.steps && all) add(time_table(survey));
  if (!by_shape || all) add(kernels_table(survey.kernels, most_kernels, all));
  if (!whole_run) return tables;
  add(copies_table(survey.copies));
  add(calls_table("CUDA calls, " + format_duration(survey.api_ns) + " in all", survey.api, all));
  add(calls_table("Where the host waits for the GPU", survey.waits, all));
  add(job_table(survey));
  return tables;
}

}  // namespace kanalyze::report
