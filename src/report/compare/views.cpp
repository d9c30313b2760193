#include "report/compare/views.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/comparison_words.hpp"
#include "report/json/writer.hpp"
#include "report/table_view.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

using Row = std::vector<std::string>;
using Tables = std::vector<Table>;

/// These keep Markdown well inside the 1 MiB that GitHub takes for a job summary.
constexpr std::size_t most_listed_rows = 50;
constexpr std::size_t most_message_bytes = 1000;

/// Adds `table` with a row for each of the wanted items, if there are any.
template <class Item, class Wanted, class ToRow>
void add_table(Tables& tables, Table table, const std::vector<Item>& items, Wanted wanted,
               ToRow to_row, const TextStyle& style) {
  std::int64_t hidden = 0;
  for (const Item& item : items) {
    if (!wanted(item)) continue;
    if (style.every_launch || table.rows.size() < most_listed_rows) {
      table.rows.push_back(to_row(item));
    } else {
      ++hidden;
    }
  }
  if (hidden > 0) table.notes.push_back(format_count(hidden) + " more; --all shows them.");
  if (table.rows.empty()) return;
  const auto blank_end = [](const Row& row) { return row.back().empty(); };
  if (std::ranges::all_of(table.rows, blank_end)) table.columns.pop_back();
  tables.push_back(std::move(table));
}

auto with_status(std::string_view status) {
  return [status](const auto& item) { return item.status == status; };
}

void add_warnings(Tables& tables, const std::vector<Warning>& warnings) {
  if (warnings.empty()) return;
  Table& table = tables.emplace_back(Table{"Warnings"});
  for (const auto& warning : warnings)
    table.notes.push_back(elide(warning.message, most_message_bytes));
}

std::string kernel_cell(const KernelChange& change) {
  return change.shape ? fmt::format("{} ({})", change.label, describe(*change.shape))
                      : change.label;
}

std::string why(const KernelChange& change) {
  Phrases phrases;
  for (const auto& reason : change.reasons) phrases.add(reason.summary);
  if (change.reasons.empty() && (change.status == "slower" || change.status == "faster")) {
    phrases.add("no measured quantity explains it");
  }
  return phrases.joined("; ");
}

Row paired_row(const KernelChange& change) {
  return {kernel_cell(change),
          format_duration(change.before->median_duration_ns),
          format_duration(change.after->median_duration_ns),
          format_change(change.change_pct),
          format_percent(change.noise_pct),
          why(change)};
}

Row lone_row(const KernelChange& change) {
  const Timing& timing = change.after ? *change.after : *change.before;
  return {kernel_cell(change), format_count(timing.launches),
          format_duration(timing.median_duration_ns), format_duration(timing.total_duration_ns),
          why(change)};
}

std::string tally(const Diff& diff) {
  Phrases phrases;
  for (const std::string status :
       {"slower", "faster", "changed", "unknown", "added", "removed", "unchanged"}) {
    const auto count = std::ranges::count(diff.changes, status, &KernelChange::status);
    if (count > 0) phrases.add(format_count(count) + " " + status);
  }
  return phrases.joined();
}

Tables diff_tables(const Diff& diff, const TextStyle& style) {
  Tables tables;
  add_warnings(tables, diff.warnings);
  const auto paired = [&](const char* title, const char* status) {
    add_table(tables,
              {title,
               {{"Kernel"},
                {"Old", right},
                {"New", right},
                {"Change", right},
                {"Noise", right},
                {"Why"}}},
              diff.changes, with_status(status), paired_row, style);
  };
  const auto lone = [&](const char* title, const char* status) {
    add_table(
        tables,
        {title, {{"Kernel"}, {"Launches", right}, {"Median", right}, {"Total", right}, {"Note"}}},
        diff.changes, with_status(status), lone_row, style);
  };
  paired("Slower", "slower");
  paired("Faster", "faster");
  paired("Changed, but not in time", "changed");
  paired("Not comparable", "unknown");
  lone("Added", "added");
  lone("Removed", "removed");
  if (style.every_launch) paired("Unchanged", "unchanged");
  const bool hides =
      !style.every_launch && std::ranges::any_of(diff.changes, with_status("unchanged"));
  tables.push_back(
      {.notes = {fmt::format(
           "Times are medians. A change counts when it exceeds both the noise and {} %.{}",
           diff.threshold_pct, hides ? " --all lists unchanged kernels." : "")}});
  return tables;
}

Tables check_tables(const Check& check, const TextStyle& style) {
  Tables tables;
  const auto row = [](const GateResult& result) {
    return Row{elide(result.rule, 200), result.subject, elide(result.message, most_message_bytes)};
  };
  for (const auto& [title, status] :
       {std::pair("Failed", "failed"), {"Skipped", "skipped"}, {"Passed", "passed"}}) {
    add_table(tables, {title, {{"Rule"}, {"Kernel"}, {"Result"}}}, check.results,
              with_status(status), row, style);
  }
  add_warnings(tables, check.warnings);
  return tables;
}

}  // namespace

void write_diff(std::ostream& out, const Diff& diff, Format format, const TextStyle& style) {
  if (format == Format::json) return JsonWriter(out).document(diff);
  const bool within_one = diff.old_report == diff.new_report &&
                          std::ranges::any_of(diff.changes, [](const KernelChange& change) {
                            return change.old_kernel.has_value();
                          });
  write_page(out,
             within_one
                 ? fmt::format("In {}: {}", diff.old_report, tally(diff))
                 : fmt::format("From {} to {}: {}", diff.old_report, diff.new_report, tally(diff)),
             diff_tables(diff, style), format, style);
}

void write_check(std::ostream& out, const Check& check, Format format, const TextStyle& style) {
  if (format == Format::json) return JsonWriter(out).document(check);
  Phrases counts;
  for (const std::string status : {"failed", "skipped", "passed"}) {
    if (check.count(status) > 0) counts.add(format_count(check.count(status)) + " " + status);
  }
  write_page(out,
             fmt::format("{}: {}{} ({})", check.passed ? "PASSED" : "FAILED", check.report,
                         check.baseline ? " against " + *check.baseline : "", counts.joined()),
             check_tables(check, style), format, style);
}

}  // namespace kanalyze::report
