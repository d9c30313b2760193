#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/compare/check.hpp"
#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/destination.hpp"
#include "launch/messages.hpp"
#include "model/codes.hpp"
#include "report/compare/views.hpp"

namespace kanalyze::cli {
namespace {

using report::Format;

constexpr double default_max_slowdown_pct = 5;

Syntax check_syntax() {
  return {"kanalyze check",
          "[options] REPORT",
          "Holds a report to rules or to an earlier report, and exits with 1 if it falls short.\n"
          "Needs no GPU.",
          {{"baseline", "OLD", "the report to compare with"},
           {"max-slowdown", "PCT",
            "fail if a kernel is more than PCT % slower than in the baseline (default: 5, unless a "
            "rule uses the baseline)"},
           {"k,kernel-name", "TEXT", "apply --max-slowdown only to these kernels; repeatable"},
           {"slack-ns", "N",
            "under --max-slowdown, a slowdown of up to N nanoseconds passes (default: 400)"},
           {"rules", "FILE", "a TOML file of rules; repeatable"},
           {"allow", "CODES", "do not fail for these expected causes, such as collective,removed"},
           {"ignore-shape", "", "match kernels by name alone, whatever their grid and block"},
           {"junit", "PATH", "also write JUnit XML to PATH, replacing any file there"},
           {"markdown", "PATH", "also write Markdown to PATH, replacing any file there"},
           {"all", "", "show every row"},
           {"format", "text|json|markdown|junit", "default: by the extension of -o, else text"},
           {"o,output", "PATH", "write to PATH instead of stdout"},
           {"f,force", "", "overwrite the PATH of -o"}},
          false,
          "\nA rules file:\n"
          "  [[rule]]\n"
          "  kernel = \"stencil\"\n"
          "  field = \"speed_of_light.dram_pct\"\n"
          "  min = 80\n"};
}

compare::Rules rules_from(const Arguments& arguments) {
  const bool has_baseline = arguments.has("baseline");
  compare::Rules all = {.allow = arguments.list("allow"),
                        .ignore_shape = arguments.has("ignore-shape")};
  for (const auto& path : arguments.texts("rules")) {
    const compare::Rules some = compare::read_rules(UserTable::read(path), has_baseline);
    all.rules.insert(all.rules.end(), some.rules.begin(), some.rules.end());
    all.allow.insert(all.allow.end(), some.allow.begin(), some.allow.end());
    all.ignore_shape = all.ignore_shape || some.ignore_shape;
  }
  for (const std::string code : {"no_match", "null"}) {
    if (std::ranges::count(all.allow, code) == 0) continue;
    throw Error("'" + code +
                "' cannot be allowed: a rule that cannot be judged always fails. Narrow the rule "
                "with 'kernel' or 'exclude'.");
  }
  const auto max_slowdown = arguments.number("max-slowdown");
  if (max_slowdown && !has_baseline) {
    throw Error("--max-slowdown needs an earlier report to compare with: --baseline OLD");
  }
  if (max_slowdown ||
      (has_baseline && std::ranges::none_of(all.rules, &compare::Rule::needs_baseline))) {
    all.rules.insert(
        all.rules.begin(),
        compare::slowdown_rule(max_slowdown.value_or(default_max_slowdown_pct),
                               arguments.number("slack-ns").value_or(compare::duration_jitter_ns),
                               arguments.texts("kernel-name")));
  } else if (arguments.has("kernel-name") || arguments.has("slack-ns")) {
    throw Error(
        "-k and --slack-ns apply to --max-slowdown. In a rules file, use 'kernel' and 'slack'.");
  }
  if (all.rules.empty())
    throw Error("there is nothing to check. Give --baseline OLD or --rules FILE.");
  return all;
}

/// Raw counters take most of a report's memory, and few rules read them.
Report read_for(const compare::Rules& rules, const std::string& path) {
  const auto reads_counters = [](const compare::Rule& rule) {
    return rule.field.path.find("counters.") != std::string::npos;
  };
  const bool needs_counters = std::ranges::any_of(rules.rules, reads_counters);
  return read_report(path, [&](Launch& launch) {
    if (!needs_counters) launch.counters = {};
    return true;
  });
}

Check run_check(const compare::Rules& rules, const std::string& path,
                const std::optional<std::string>& baseline_path) {
  const Report report = read_for(rules, path);
  const Report baseline = baseline_path ? read_for(rules, *baseline_path) : Report();
  Check check = compare::check(report, baseline_path ? &baseline : nullptr, rules);
  check.report = path;
  check.baseline = baseline_path;
  if (baseline_path && same_file(path, *baseline_path)) {
    check.warnings.push_back(
        {Code("same_report"), "The baseline is the report itself, so nothing can differ."});
  }
  return check;
}

void check_outputs(const std::vector<std::optional<std::string>>& outputs,
                   const std::vector<std::string>& inputs) {
  std::set<std::filesystem::path> taken;
  for (const auto& output : outputs) {
    std::error_code error;
    if (!output || std::filesystem::is_other(*output, error)) continue;
    protect_inputs(*output, inputs);
    const auto path = std::filesystem::weakly_canonical(std::filesystem::absolute(*output), error);
    if (!error && !taken.insert(path).second) {
      throw Error("two outputs go to '" + printable(*output) + "'. Give each its own path.");
    }
  }
}

int check_command(const std::vector<std::string>& words) {
  const Arguments arguments(check_syntax(), words);
  const std::string path = arguments.operands(1, 1).front();
  const auto baseline = arguments.text("baseline");
  std::vector<std::string> inputs = arguments.texts("rules");
  inputs.insert(inputs.end(), {path, baseline.value_or(path)});
  const Destination destination(arguments, inputs);
  const auto side_output = [&](const char* option) {
    return arguments.text(option) == "-" ? "/dev/stdout" : arguments.text(option);
  };
  const auto junit = side_output("junit");
  const auto markdown = side_output("markdown");
  check_outputs({destination.path(), junit, markdown}, inputs);
  const auto name = arguments.choice("format", {"text", "json", "markdown", "junit"});
  const bool as_junit = name ? name == "junit" : destination.path().value_or("").ends_with(".xml");
  const Format format = report::choose_format(name, destination.path());

  const Check check = run_check(rules_from(arguments), path, baseline);
  const auto view = [&](Format wanted) {
    return [&, wanted](std::ostream& out) {
      report::write_check(out, check, wanted, destination.style());
    };
  };
  const auto junit_view = [&](std::ostream& out) { report::write_junit(out, check); };
  as_junit ? destination.write(junit_view) : destination.write(view(format));
  if (junit) write_atomically(*junit, junit_view);
  if (markdown) write_atomically(*markdown, view(Format::markdown));
  if (!check.passed && destination.path()) {
    launch::say(fmt::format("the check failed; see '{}'.", printable(*destination.path())));
  }
  return check.passed ? exit_status::ok : exit_status::violation;
}

const Registration check_registration({"check", "gate a report on rules or on a baseline, for CI",
                                       check_command});

}  // namespace
}  // namespace kanalyze::cli
