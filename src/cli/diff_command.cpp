#include <fmt/format.h>

#include <future>
#include <utility>

#include "analysis/compare/diff.hpp"
#include "analysis/compare/matching.hpp"
#include "analysis/compare/surveys.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/destination.hpp"
#include "kanalyze/error.hpp"
#include "model/kernel_filter.hpp"
#include "report/compare/views.hpp"

namespace kanalyze::cli {
namespace {

Syntax diff_syntax() {
  return {
      "kanalyze diff",
      "[options] OLD [NEW]",
      "Shows which kernels changed between two reports, and why. Needs no GPU.\n"
      "With --old-kernel and --new-kernel it compares those two, also within one report.\n"
      "It exits with 0 whatever changed; 'kanalyze check' is the gate.",
      {{"k,kernel-name", "TEXT",
        "only kernels whose name contains TEXT, or matches regex:E; repeatable"},
       {"old-kernel", "TEXT", "compare this kernel of OLD, chosen as with -k"},
       {"new-kernel", "TEXT", "with this kernel of NEW"},
       {"threshold", "PCT", "ignore smaller changes in time, even above the noise (default: 2)"},
       {"ignore-shape", "", "match kernels by name alone, whatever their grid and block"},
       {"all", "", "show every row, and unchanged kernels too"},
       {"format", "text|json|markdown", "default: by the extension of -o, else text"},
       {"o,output", "PATH", "write to PATH instead of stdout"},
       {"f,force", "", "overwrite PATH"}}};
}

struct Side {
  Report report;
  bool is_only_survey = false;
};

Side read_side(const std::string& path, const KernelFilter& filter) {
  const auto unwanted = [&](const auto& row) { return !filter.matches(row.kernel, row.mangled); };
  bool has_launches = false;
  Report report = read_report(path, [&](Launch& launch) {
    has_launches = true;
    compare::slim_for_diff(launch);
    return !unwanted(launch);
  });
  if (report.survey) {
    std::erase_if(report.survey->kernels, unwanted);
    std::erase_if(report.survey->groups, unwanted);
  }
  std::erase_if(report.unmeasured, unwanted);
  const bool is_only_survey = report.survey && !has_launches;
  return {std::move(report), is_only_survey};
}

/// Leaves only the launches of the one kernel that `pattern` names. A whole name comes first, since
/// it may be a part of other names.
void keep_kernel(Report& report, const std::string& pattern, const std::string& path) {
  const KernelFilter filter({pattern});
  const auto is_whole = [&](const KernelSummary& row) {
    return row.kernel == pattern || row.label == pattern;
  };
  const bool has_whole = std::ranges::any_of(report.kernels, is_whole);
  std::vector<std::string> names;
  std::vector<const KernelSummary*> chosen;
  for (const KernelSummary& row : report.kernels) {
    names.push_back(row.kernel);
    if (has_whole ? is_whole(row) : filter.matches(row.kernel, row.mangled)) chosen.push_back(&row);
  }
  if (chosen.empty()) {
    throw Error(fmt::format("'{}' has no kernel that matches '{}'.{}", path, pattern,
                            did_you_mean(pattern, names)));
  }
  if (chosen.size() > 1) {
    throw Error(fmt::format("'{}' matches {} kernels of '{}', such as {} and {}. Name one.",
                            pattern, chosen.size(), path, elide(chosen[0]->label, 100),
                            elide(chosen[1]->label, 100)));
  }
  report.kernels = {*chosen.front()};
  const auto is_other = [&](const auto& row) {
    return compare::identity(row) != compare::identity(report.kernels.front());
  };
  std::erase_if(report.launches, is_other);
  std::erase_if(report.unmeasured, is_other);
}

/// Compares two kernels as if the first had been renamed.
Diff diff_kernels(Report before, const Report& after, const compare::DiffOptions& options) {
  const KernelSummary old_kernel = std::exchange(before.kernels, after.kernels).front();
  for (Launch& launch : before.launches) {
    launch.kernel = after.kernels.front().kernel;
    launch.mangled = after.kernels.front().mangled;
  }
  Diff diff = compare::diff(before, after, options);
  for (KernelChange& change : diff.changes) {
    if (!change.after) {
      change.kernel = old_kernel.kernel;
      change.label = printable(old_kernel.label);
    } else if (change.before && old_kernel.kernel != change.kernel) {
      change.old_kernel = old_kernel.kernel;
      change.label = printable(old_kernel.label) + " to " + change.label;
    }
  }
  return diff;
}

int diff_command(const std::vector<std::string>& words) {
  const Arguments arguments(diff_syntax(), words);
  const auto old_kernel = arguments.text("old-kernel");
  const auto new_kernel = arguments.text("new-kernel");
  if (old_kernel.has_value() != new_kernel.has_value() ||
      (old_kernel && arguments.has("kernel-name")))
    throw Error("--old-kernel and --new-kernel go together, and take the place of -k.");
  auto paths = arguments.operands(1, 2);
  if (paths.size() == 1 && !old_kernel) {
    throw Error("diff takes two reports, as OLD NEW, or one with --old-kernel and --new-kernel.");
  }
  paths.resize(2, paths.front());
  const Destination destination(arguments, paths);
  const auto format = report::choose_format(
      arguments.choice("format", {"text", "json", "markdown"}), destination.path());
  compare::DiffOptions options = {.ignore_shape = arguments.has("ignore-shape")};
  options.threshold_pct = arguments.number("threshold").value_or(options.threshold_pct);
  const KernelFilter filter(arguments.texts("kernel-name"));

  // Reading takes nearly all of the time.
  auto reading = std::async([&] { return read_side(paths[1], filter); });
  Side before = read_side(paths[0], filter);
  Side after = reading.get();
  const char* chosen = arguments.has("kernel-name") ? " that -k matches" : "";
  Diff diff;
  if (before.is_only_survey || after.is_only_survey) {
    const auto &old_survey = before.report.survey, &new_survey = after.report.survey;
    if (!old_survey || !new_survey || old_kernel) {
      throw Error(
          fmt::format("'{}' is a survey, which has no measured launches to compare. Record "
                      "them with 'kanalyze PROGRAM'.",
                      printable(paths[before.is_only_survey ? 0 : 1])));
    }
    if (old_survey->kernels.empty() && new_survey->kernels.empty())
      throw Error(fmt::format("neither survey has a kernel{}.", chosen));
    diff = compare::diff_surveys(before.report, after.report, options);
  } else if (before.report.launches.empty() && after.report.launches.empty()) {
    throw Error(
        fmt::format("neither report has a measured launch{}. 'kanalyze report FILE' shows "
                    "what each holds.",
                    chosen));
  } else if (old_kernel && new_kernel) {
    keep_kernel(before.report, *old_kernel, paths[0]);
    keep_kernel(after.report, *new_kernel, paths[1]);
    diff = diff_kernels(std::move(before.report), after.report, options);
  } else {
    diff = compare::diff(before.report, after.report, options);
  }
  diff.old_report = paths[0];
  diff.new_report = paths[1];
  destination.write(
      [&](std::ostream& out) { report::write_diff(out, diff, format, destination.style()); });
  return exit_status::ok;
}

const Registration diff_registration({"diff", "show what changed between two reports, and why",
                                      diff_command});

}  // namespace
}  // namespace kanalyze::cli
