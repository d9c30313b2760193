#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <set>

#include "analysis/analyze.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "common/atomic_file.hpp"
#include "common/kernel_filter.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "kanalyze/error.hpp"
#include "kanalyze/report.hpp"
#include "report/csv_view.hpp"
#include "report/format.hpp"
#include "report/html/html_view.hpp"
#include "report/markdown_view.hpp"
#include "report/text_view.hpp"

namespace kanalyze::cli {
namespace {

using report::Format;

Syntax syntax() {
  return {"kanalyze report",
          "[options] FILE",
          "Shows a JSON report, or converts it. Needs no GPU.",
          {{"format", "FORMAT",
            "text, json, csv, markdown or html (default: by the extension of -o, else text)"},
           {"o,output", "PATH", "write to PATH instead of stdout"},
           {"f,force", "", "overwrite PATH"},
           {"k,kernel-name", "TEXT",
            "only kernels whose name contains TEXT, or matches regex:E; repeatable"},
           {"all", "", "text and markdown: show every launch, and every row of the tables"},
           {"counters", "", "text, markdown and html: show the raw counters"},
           {"rows", "LIST", "csv: launches (default), kernels, unmeasured or survey"},
           {"reanalyze", "", "derive verdicts and findings afresh from the raw counters"}}};
}

report::Rows csv_rows(const std::optional<std::string>& choice, const Report& report) {
  if (choice == "kernels") return report::Rows::kernels;
  if (choice == "unmeasured") return report::Rows::unmeasured;
  const bool only_survey = report.survey && report.launches.empty();
  return (choice ? choice == "survey" : only_survey) ? report::Rows::survey
                                                     : report::Rows::launches;
}

void check_output(const std::filesystem::path& path, bool force) {
  std::error_code ignored;
  if (path.empty()) throw Error("--output needs a path.");
  if (!force && std::filesystem::is_regular_file(path, ignored)) {
    throw Error("'" + printable(path.string()) + "' exists. Add -f to overwrite it.");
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

Report read_selection(const std::string& path, const std::vector<std::string>& patterns) {
  const KernelFilter filter(patterns);
  std::set<std::string> passed_over;
  const auto rejected = [&](const auto& record) {
    if (filter.matches(record.kernel, record.mangled)) return false;
    passed_over.insert(record.kernel);
    return true;
  };
  Report report = read_report(path, [&](const Launch& launch) { return !rejected(launch); });
  std::erase_if(report.kernels, rejected);
  std::erase_if(report.unmeasured, rejected);
  if (report.survey) std::erase_if(report.survey->kernels, rejected);
  const bool surveyed = report.survey && !report.survey->kernels.empty();
  if (!patterns.empty() && report.launches.empty() && report.unmeasured.empty() && !surveyed) {
    fail_no_match(patterns.front(), passed_over);
  }
  return report;
}

int run(const std::vector<std::string>& words) {
  const Arguments arguments(syntax(), words);
  const std::string input = arguments.operands(1, 1).front();
  const auto output = arguments.text("output");
  const Format format =
      report::choose_format(arguments.choice("format", report::format_names()), output);
  const auto rows = arguments.choice("rows", {"launches", "kernels", "unmeasured", "survey"});
  if (rows && format != Format::csv) throw Error("--rows applies only to --format csv.");
  if (output) check_output(*output, arguments.has("force"));

  Report report =
      read_selection(input == "-" ? "/dev/stdin" : input, arguments.texts("kernel-name"));
  if (arguments.has("reanalyze")) analysis::analyze(report);

  report::TextStyle style = output ? report::TextStyle() : report::style_for(STDOUT_FILENO);
  style.every_launch = arguments.has("all");
  style.every_counter = arguments.has("counters");
  const auto write = [&](std::ostream& out) {
    switch (format) {
      case Format::text:
        report::write_introduction(out, report, style);
        return report::write_text(out, report, style);
      case Format::json:
        return write_json(out, report);
      case Format::csv:
        return report::write_csv(out, report, csv_rows(rows, report));
      case Format::markdown:
        return report::write_markdown(out, report, style);
      case Format::html:
        return report::write_html(out, report, style.every_counter);
    }
  };
  output ? write_atomically(*output, write) : write(std::cout);
  return exit_status::ok;
}

const Registration registration({"report", "show a report as text, JSON, CSV, Markdown or HTML",
                                 run});

}  // namespace
}  // namespace kanalyze::cli
