#include "report/wording/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/names.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_kernels = 20, most_unmeasured = 8, most_reasons = 3;

void cut(Table& table, std::size_t most_rows, bool all) {
  if (all || table.rows.size() <= most_rows) return;
  table.notes.push_back(fmt::format("{} more; 'kanalyze report FILE --all' lists them.",
                                    format_count(table.rows.size() - most_rows)));
  table.rows.resize(most_rows);
}

std::string in_units(Number value, double unit) {
  return format_number(value ? Number(*value / unit) : value);
}

std::string rank_time(const RankShare& share) {
  return fmt::format("{} (rank {})", format_duration(share.total_duration_ns), share.rank);
}

Table unmeasured_table(const std::string& code, const std::vector<const Unmeasured*>& launches,
                       bool all) {
  constexpr std::size_t max_reason_bytes = 2000;
  Table table{fmt::format("Not measured ({}): {}", code,
                          counted(std::ssize(launches), "launch", "launches")),
              {{"Kernel"}, {"Launches", right}}};
  std::map<std::string_view, std::int64_t> counts;
  std::vector<std::string_view> reasons;
  for (const Unmeasured* launch : launches) {
    ++counts[launch->kernel];
    // Reasons of one code differ only in their figures, so a few say it all.
    if (reasons.size() < most_reasons && std::ranges::count(reasons, launch->reason) == 0) {
      reasons.emplace_back(launch->reason);
    }
  }
  std::vector<std::string> kernels;
  kernels.reserve(counts.size());
  for (const auto& [kernel, count] : counts) kernels.emplace_back(kernel);
  std::ranges::stable_sort(kernels, std::greater(),
                           [&](const std::string& kernel) { return counts.at(kernel); });
  const std::vector<std::string> labels = short_names(kernels);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    table.rows.push_back({labels[i], format_count(counts.at(kernels[i]))});
  }
  cut(table, most_unmeasured, all);
  for (const auto reason : reasons) table.notes.push_back(elide(reason, max_reason_bytes));
  return table;
}

}  // namespace

KernelSummary summary_of(const KernelGroup& group) {
  return group.summary != nullptr ? *group.summary
                                  : KernelSummary{.launches = std::ssize(group.launches)};
}

std::vector<std::string> kernel_row(const KernelGroup& group) {
  const KernelSummary kernel = summary_of(group);
  return {
      group.label,
      format_count(kernel.launches),
      format_duration(kernel.total_duration_ns),
      format_duration(kernel.median_duration_ns),
      kernel.launches > 1 ? format_percent(kernel.duration_spread_pct) : "",
      percent_text(kernel.speed_of_light.sm_pct, kernel.estimated),
      percent_text(kernel.speed_of_light.memory_pct, kernel.estimated),
      verdict_text(kernel.verdict, kernel.estimated) + (group.replay_differed ? replay_mark : "")};
}

Table kernels_table(const std::vector<KernelGroup>& kernels, bool all, bool representatives) {
  Table table{"Measured kernels",
              {{"Kernel"},
               {"Count", right},
               {"Total", right},
               {"Median", right},
               {"Spread", right},
               {"SM", right},
               {"Memory", right},
               {"Bound"}}};
  for (const KernelGroup& group : kernels) table.rows.push_back(kernel_row(group));
  const auto is_single = [](const KernelGroup& group) { return group.launches.size() == 1; };
  if (representatives || std::ranges::all_of(kernels, is_single)) {
    // Count, total and spread would say nothing, and rates take their room.
    for (const int column : {4, 2, 1}) {
      table.columns.erase(table.columns.begin() + column);
      for (auto& row : table.rows) row.erase(row.begin() + column);
    }
    table.columns[1].heading = "Time";
    table.columns.insert(table.columns.end() - 1, {{"TFLOP/s", right}, {"GB/s", right}});
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const Launch& launch = *kernels[i].typical;
      table.rows[i][1] = format_duration(launch.duration_ns);
      table.rows[i].insert(
          table.rows[i].end() - 1,
          {in_units(launch.roofline ? launch.roofline->flops_per_s : Number(), 1e12),
           in_units(rate(launch, dram_bytes(launch)), 1e9)});
    }
    table.cut_names = representatives && !all;
  }
  cut(table, most_kernels, all);
  if (std::ranges::any_of(kernels, &KernelGroup::replay_differed)) {
    table.notes.push_back(replay_footnote());
  }
  return table;
}

Table ranks_table(const std::vector<KernelGroup>& kernels, bool all) {
  Table table{"Spread over ranks (total time of each)",
              {{"Kernel"},
               {"Ranks", right},
               {"Least", right},
               {"Mean", right},
               {"Most", right},
               {"Over mean", right}}};
  for (const KernelGroup& group : kernels) {
    if (group.summary == nullptr) continue;
    std::vector<RankShare> ranks = group.summary->ranks;
    std::erase_if(ranks, [](const RankShare& share) { return !share.total_duration_ns; });
    if (ranks.size() < 2) continue;
    const auto [least, most] = std::ranges::minmax(ranks, {}, &RankShare::total_duration_ns);
    double mean = 0;
    for (const RankShare& share : ranks) mean += *share.total_duration_ns / ranks.size();
    table.rows.push_back({group.label, format_count(std::ssize(ranks)), rank_time(least),
                          format_duration(mean), rank_time(most),
                          format_percent(100 * (*most.total_duration_ns / mean - 1))});
  }
  cut(table, most_kernels, all);
  return table;
}

std::vector<Table> unmeasured_tables(const std::vector<Unmeasured>& launches, bool all) {
  std::map<std::string, std::vector<const Unmeasured*>> by_code;
  for (const Unmeasured& launch : launches) by_code[launch.code].push_back(&launch);
  std::vector<Table> tables;
  tables.reserve(by_code.size());
  for (const auto& [code, group] : by_code) tables.push_back(unmeasured_table(code, group, all));
  return tables;
}

}  // namespace kanalyze::report
