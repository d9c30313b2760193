#include <algorithm>
#include <iostream>
#include <set>

#include "analysis/analyze.hpp"
#include "base/text.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/destination.hpp"
#include "kanalyze/error.hpp"
#include "kanalyze/report.hpp"
#include "model/kernel_filter.hpp"
#include "model/names.hpp"
#include "report/json/reader.hpp"
#include "report/json/schema.hpp"
#include "report/view.hpp"

namespace kanalyze::cli {
namespace {

using report::Format;

Syntax report_syntax() {
  return {"kanalyze report",
          "[options] FILE",
          "Shows a JSON report, or converts it. Needs no GPU.",
          {{"format", "text|json|csv|markdown|html", "default: by the extension of -o, else text"},
           {"o,output", "PATH", "write to PATH instead of stdout"},
           {"f,force", "", "overwrite PATH"},
           {"k,kernel-name", "TEXT",
            "only kernels whose name contains TEXT, or matches regex:E; repeatable"},
           {"all", "", "show every launch, and every row of the tables"},
           {"counters", "", "text, markdown and html: show the raw counters"},
           {"rows", "launches|kernels|unmeasured|survey|groups|sampling",
            "csv: the list that gives the rows"},
           {"group-by", "kernel|shape|range|operator|line|module", "show one table with such rows"},
           {"reanalyze", "", "derive verdicts and findings afresh from the raw counters"},
           {"schema", "", "print the JSON Schema of reports, and read no FILE"}}};
}

std::optional<report::Rows> csv_rows(const Arguments& arguments, Format format) {
  const std::vector<std::string> names = {"launches", "kernels", "unmeasured",
                                          "survey",   "groups",  "sampling"};
  const auto name = arguments.choice("rows", names);
  if (!name) return {};
  if (format != Format::csv) throw Error("--rows applies only to --format csv.");
  return static_cast<report::Rows>(std::ranges::find(names, *name) - names.begin());
}

std::optional<GroupBy> grouping(const Arguments& arguments, Format format) {
  const auto& names = group_by_names;
  const auto name = arguments.choice("group-by", names);
  if (!name) return {};
  if (format == Format::json)
    throw Error("--group-by makes a table. Use --format csv to process it.");
  if (arguments.has("rows")) throw Error("--group-by and --rows both choose the rows. Give one.");
  return static_cast<GroupBy>(std::ranges::find(names, *name) - names.begin());
}

/// The timelines refer to groups by their place.
void drop_groups(Report& report, const std::function<bool(const SurveyGroup&)>& rejected) {
  std::vector<SurveyGroup>& groups = report.survey->groups;
  std::map<std::optional<int>, std::optional<int>> places;
  for (int index = 0, kept = 0; index < std::ssize(groups); ++index) {
    if (!rejected(groups[index])) places[index] = kept++;
  }
  std::erase_if(groups, rejected);
  for (GpuSampling& gpu : report.sampling) {
    for (std::optional<int>& group : gpu.timeline.groups) group = places[group];
  }
}

[[noreturn]] void fail_no_match(const std::string& pattern, const std::set<std::string>& kernels) {
  constexpr std::size_t most_listed = 10;
  auto closest = closest_first(pattern, {kernels.begin(), kernels.end()});
  closest.resize(std::min(closest.size(), most_listed));
  std::string message = "no kernel in the report matches -k.";
  if (!closest.empty()) message += " It has, closest first:";
  for (const std::string& name : short_names(closest)) message += "\n  " + name;
  throw Error(message);
}

/// Reads what -k selects.
Report read_selection(const std::string& path, const std::vector<std::string>& patterns,
                      const report::LaunchHook& keep) {
  const KernelFilter filter(patterns);
  std::set<std::string> passed_over;
  bool matched = patterns.empty();
  const auto rejected = [&](const auto& record) {
    const bool matches = filter.matches(record.kernel, record.mangled);
    if (!matches) passed_over.insert(record.kernel);
    matched = matched || matches;
    return !matches;
  };
  Report report = report::read_streaming(
      path == "-" ? "/dev/stdin" : path,
      [&](Launch& launch, const Report* head) { return !rejected(launch) && keep(launch, head); });
  std::erase_if(report.kernels, rejected);
  std::erase_if(report.unmeasured, rejected);
  if (report.survey) std::erase_if(report.survey->kernels, rejected);
  if (report.survey && !patterns.empty()) drop_groups(report, rejected);
  if (report.survey && report.survey->gains) {
    std::erase_if(*report.survey->gains, [&](const Gain& gain) {
      return std::ranges::count(report.survey->kernels, gain.kernel, &SurveyKernel::kernel) == 0;
    });
  }
  if (!matched) fail_no_match(patterns.front(), passed_over);
  return report;
}

int report_command(const std::vector<std::string>& words) {
  const Arguments arguments(report_syntax(), words);
  if (arguments.has("schema")) {
    std::cout << report::schema();
    return exit_status::ok;
  }
  const std::string input = arguments.operands(1, 1).front();
  const Destination destination(arguments, {input});
  const Format format =
      report::choose_format(arguments.choice("format", report::format_names()), destination.path());
  const auto rows = csv_rows(arguments, format);
  report::TextStyle style = destination.style();
  style.every_counter = arguments.has("counters");
  const bool reanalyze = arguments.has("reanalyze");

  if (const auto by = grouping(arguments, format)) {
    const Report report = read_selection(input, arguments.texts("kernel-name"),
                                         [](Launch& launch, const Report* /*head*/) {
                                           launch.counters = {};
                                           launch.instructions = {};
                                           return true;
                                         });
    destination.write(
        [&](std::ostream& out) { report::write_grouped(out, report, *by, format, style); });
    return exit_status::ok;
  }
  destination.write([&](std::ostream& out) {
    report::View view(out, format, style, rows);
    Report report = read_selection(
        input, arguments.texts("kernel-name"),
        [&](Launch& launch, const Report* head) { return reanalyze || view.take(launch, head); });
    if (reanalyze) analysis::analyze(report);
    view.finish(report);
  });
  return exit_status::ok;
}

const Registration report_registration({"report",
                                        "show a report as text, JSON, CSV, Markdown or HTML",
                                        report_command});

}  // namespace
}  // namespace kanalyze::cli
