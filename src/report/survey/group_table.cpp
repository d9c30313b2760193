#include "report/survey/group_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.hpp"
#include "report/survey/rows.hpp"
#include "report/wording/card.hpp"

namespace kanalyze::report {
namespace {

using Align = Table::Align;

struct Column {
  const char* heading;
  Align align;
  /// Empty where the row has nothing to say. A column that is empty throughout is left out.
  std::function<std::string(const SurveyGroup&)> text;
};

std::string whole(Number value) {
  return value && std::abs(*value) < 1e15 ? format_count(std::llround(*value))
                                          : std::string(unknown_text);
}

double mean_ns(const SurveyGroup& group) {
  return group.total_ns / static_cast<double>(group.launches);
}

void add_time_columns(std::vector<Column>& columns, bool for_step, bool by_shape, Number total_ns) {
  const auto time = [=](const SurveyGroup& row) {
    return for_step ? row.step_ns.value_or(0) : row.total_ns;
  };
  columns.push_back({"Count", Align::right, [=](const SurveyGroup& row) {
                       return for_step ? format_number(row.step_launches)
                                       : format_count(row.launches);
                     }});
  if (by_shape)
    columns.push_back(
        {"Each", Align::right, [](auto& row) { return format_duration(mean_ns(row)); }});
  columns.push_back({"Time", Align::right, [=](auto& row) { return format_duration(time(row)); }});
  if (!total_ns) return;
  columns.push_back({"Share", Align::right,
                     [=](auto& row) { return format_percent(100 * time(row) / *total_ns); }});
  columns.push_back({"Critical", Align::right, [=](const SurveyGroup& row) {
                       const Number ns = for_step ? row.step_critical_ns : row.critical_ns;
                       return ns ? format_duration(ns) : "";
                     }});
}

void add_sampled_columns(std::vector<Column>& columns, std::span<const GroupRow> rows) {
  const auto add = [&](const char* heading, Number Sampled::* member, bool always) {
    const auto matters = [&](const GroupRow& row) {
      return row.sum.sampled && *row.sum.sampled.*member >= 1;
    };
    if (!always && std::ranges::none_of(rows, matters)) return;
    columns.push_back({heading, Align::right, [=](const SurveyGroup& row) {
                         return whole(row.sampled ? *row.sampled.*member : Number());
                       }});
  };
  add("SM", &Sampled::sm_pct, true);
  add("Tensor", &Sampled::tensor_pct, false);
  add("FP64", &Sampled::fp64_pipe_pct, false);
  add("L1", &Sampled::l1_pct, true);
  add("L2", &Sampled::l2_pct, false);
  add("DRAM", &Sampled::dram_pct, true);
  columns.push_back({"+-", Align::right, [](const SurveyGroup& row) {
                       const Number error = row.sampled ? row.sampled->error_points : Number();
                       return error ? whole(std::ceil(*error)) : "";
                     }});
  columns.push_back(
      {"GB/s", Align::right, [](const SurveyGroup& row) {
         if (!row.sampled || !row.sampled->dram_read_bytes || !row.sampled->dram_write_bytes)
           return whole({});
         return whole((*row.sampled->dram_read_bytes + *row.sampled->dram_write_bytes) /
                      mean_ns(row));
       }});
  columns.push_back({"Bound", Align::left, [](const SurveyGroup& row) {
                       return (row.sampled ? row.sampled->verdict.bound : std::nullopt)
                           .value_or(std::string(unknown_text));
                     }});
}

void add_sampled_notes(Table& table, const std::vector<GroupRow>& rows,
                       std::span<const GroupRow> shown) {
  double total_ns = 0, judged_ns = 0;
  for (const GroupRow& row : rows) {
    total_ns += row.sum.total_ns;
    if (row.sum.sampled && row.sum.sampled->verdict.bound) judged_ns += row.sum.total_ns;
  }
  table.notes.push_back(fmt::format(
      "Sampled % of peak, within +- points; L2 is rougher. {} of the time has a verdict.",
      format_percent(100 * judged_ns / total_ns)));
  const auto unjudged = std::ranges::find_if(
      shown, [](auto& row) { return row.sum.sampled && !row.sum.sampled->verdict.bound; });
  if (unjudged != shown.end()) {
    table.notes.push_back(elide(unjudged->name, 60) + ". " + unjudged->sum.sampled->verdict.reason);
  }
  static constexpr double long_tail_pct = 15;
  const auto tailed = std::ranges::find_if(shown, [](auto& row) {
    return row.sum.sampled && row.sum.sampled->tail_pct >= long_tail_pct;
  });
  if (tailed != shown.end()) {
    table.notes.push_back(fmt::format("{} spends its last {} with under half of its warps left.",
                                      elide(tailed->name, 60),
                                      format_percent(tailed->sum.sampled->tail_pct)));
  }
}

std::string shape_of(const SurveyGroup& row) {
  return row.grid && row.block
             ? fmt::format("{} of {}", shape_text(*row.grid), shape_text(*row.block))
             : "";
}

}  // namespace

Table group_table(const Report& report, GroupBy by, std::size_t most, bool all) {
  struct Words {
    const char *title, *heading;
  };
  constexpr auto words = std::to_array<Words>({{"Kernels", "Kernel"},
                                               {"Kernels", "Kernel"},
                                               {"NVTX ranges", "Range"},
                                               {"Operators", "Operator"},
                                               {"Lines of your code", "Line"},
                                               {"Modules", "Module"}});
  const auto [title, heading] = words.at(static_cast<std::size_t>(by));
  const bool for_step = report.survey && report.survey->steps;
  const std::vector<GroupRow> rows = regroup(groups_of(report), by, for_step);
  Table table{fmt::format("{} by {}", title, for_step ? "their time in a step" : "total time"),
              {{heading}}};
  const auto shown = first(rows, most, all, table);

  const bool of_kernels = by == GroupBy::kernel || by == GroupBy::shape;
  const bool is_sampled = (of_kernels || all) && std::ranges::any_of(rows, [](auto& row) {
                            return row.sum.sampled.has_value();
                          });
  std::vector<Column> columns;
  // The sampled figures leave little room, so then only where rows would look alike.
  const auto has_look_alike = [&](const GroupRow& row) {
    return std::ranges::any_of(shown, [&](const GroupRow& other) {
      return other.name == row.name && shape_of(other.sum) != shape_of(row.sum);
    });
  };
  if (by == GroupBy::shape && (all || !is_sampled || std::ranges::any_of(shown, has_look_alike)))
    columns.push_back({"Blocks", Align::left, shape_of});
  if (!of_kernels && !is_sampled) {
    columns.push_back({"Mostly", Align::left, [by](const SurveyGroup& row) {
                         const std::string name =
                             by == GroupBy::operator_ ? "" : operator_text(row.origin);
                         return elide(name.empty() ? row.label : name, 26);
                       }});
  }
  double total_ns = for_step ? report.survey->steps->duration_ns : 0;
  for (const GroupRow& row : rows) total_ns += for_step ? 0 : row.sum.total_ns;
  add_time_columns(columns, for_step, by == GroupBy::shape, is_sampled ? Number() : total_ns);
  if (is_sampled) {
    add_sampled_columns(columns, shown);
    add_sampled_notes(table, rows, shown);
  }
  std::erase_if(columns, [&](const Column& column) {
    return std::ranges::all_of(shown,
                               [&](const GroupRow& row) { return column.text(row.sum).empty(); });
  });

  for (const Column& column : columns) table.columns.push_back({column.heading, column.align});
  for (const GroupRow& row : shown) {
    std::vector<std::string>& cells = table.rows.emplace_back(1, elide(row.name, 200));
    for (const Column& column : columns) cells.push_back(column.text(row.sum));
  }
  table.cut_names = !all;
  return table;
}

}  // namespace kanalyze::report
