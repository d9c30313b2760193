#include "analysis/compare/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analysis/compare/conditions.hpp"
#include "analysis/compare/evidence.hpp"
#include "analysis/compare/judge.hpp"
#include "analysis/compare/reasons.hpp"
#include "analysis/compare/surveys.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/codes.hpp"
#include "model/comparison_words.hpp"
#include "model/kernel_filter.hpp"

namespace kanalyze::compare {
namespace {

using Scope = FieldPath::Scope;

constexpr const char* run_rule = "the run can be judged";

/// The kernels that a rule is about.
class Selection {
 public:
  explicit Selection(const Rule& rule)
      : rule_(&rule), wanted_(rule.kernels), excluded_(rule.exclude) {}

  template <class Named>
  [[nodiscard]] bool has(const Named& launch) const {
    return rule_->field.scope != Scope::report && wanted_.matches(launch.kernel, launch.mangled) &&
           (rule_->exclude.empty() || !excluded_.matches(launch.kernel, launch.mangled));
  }

 private:
  const Rule* rule_;
  KernelFilter wanted_, excluded_;
};

std::string other_shapes(const Match& match, const char* whose) {
  if (match.other_shapes.empty()) return "";
  return fmt::format(" The {} has it with {}; --ignore-shape compares them.", whose,
                     describe(match.other_shapes.front()));
}

class Checker {
 public:
  Checker(const Report& report, const Report& baseline, const Rules& rules)
      : report_(report),
        baseline_(baseline),
        rules_(rules),
        now_(report),
        then_(baseline),
        by_shape_(match_launches(baseline, report, rules.ignore_shape)),
        by_name_(match_launches(baseline, report, true)) {}

  Check run() {
    check_run(report_, "the report", rules_.rules);
    std::vector<Rule> comparing;
    std::ranges::copy_if(rules_.rules, std::back_inserter(comparing), &Rule::needs_baseline);
    if (!comparing.empty()) {
      check_run(baseline_, "the baseline", comparing);
      for (const auto& warning : differences(baseline_, report_, compared_by(comparing)))
        weigh(warning, "baseline");
      const auto on_time = [](const Rule& rule) { return rule.field.path.ends_with("_ns"); };
      if (std::ranges::none_of(comparing, on_time)) {
        check_.warnings.push_back(
            {Code("time_unchecked"),
             "No rule compares durations with the baseline. --max-slowdown PCT adds one."});
      }
    }
    for (const auto& rule : rules_.rules) apply(rule);
    check_.passed = check_.count("failed") == 0;
    return std::move(check_);
  }

 private:
  [[nodiscard]] std::vector<Match> compared_by(const std::vector<Rule>& rules) const {
    const auto on_report = [](const Rule& rule) { return rule.field.scope == Scope::report; };
    if (std::ranges::any_of(rules, on_report)) return by_shape_;
    const std::vector<Selection> selections(rules.begin(), rules.end());
    std::vector<Match> matches;
    std::ranges::copy_if(by_shape_, std::back_inserter(matches), [&](const Match& match) {
      return std::ranges::any_of(selections, [&](auto& some) { return some.has(match.any()); });
    });
    return matches;
  }

  /// A failure that the user may declare expected.
  [[nodiscard]] GateResult excusable(const std::string& code, const std::string& message) const {
    const bool allowed = std::ranges::count(rules_.allow, code) > 0;
    return {.status = allowed ? "skipped" : "failed",
            .code = code,
            .message = allowed ? fmt::format("{} Allowed as {}.", message, code)
                               : fmt::format("{} If that is expected: --allow {}", message, code)};
  }

  void add(GateResult result, const std::string& rule, const std::string& subject,
           const std::optional<std::string>& kernel = std::nullopt) {
    result.rule = rule;
    result.subject = subject;
    result.kernel = kernel;
    check_.results.push_back(std::move(result));
  }

  /// A warning fails the check unless it is known to hide no launches and no regression.
  void weigh(const Warning& warning, const std::string& subject) {
    if (means_loss(warning.code)) {
      add(excusable(warning.code, warning.message), run_rule, subject + ": " + warning.code);
    } else {
      check_.warnings.push_back(warning);
    }
  }

  void check_run(const Report& report, const std::string& whose, const std::vector<Rule>& rules) {
    const std::string subject = &report == &report_ ? "report" : "baseline";
    for (const auto& warning : own_warnings(report, whose)) weigh(warning, subject);

    std::map<std::pair<std::string_view, std::string_view>, std::vector<const Unmeasured*>> groups;
    for (const auto& launch : report.unmeasured)
      groups[{identity(launch), launch.code}].push_back(&launch);
    const std::vector<Selection> selections(rules.begin(), rules.end());
    for (const auto& [key, launches] : groups) {
      const Unmeasured& first = *launches.front();
      if (std::ranges::none_of(selections, [&](auto& some) { return some.has(first); })) continue;
      add(excusable(first.code,
                    fmt::format("In {}, {} went unmeasured: {}", whose,
                                counted(std::ssize(launches), "launch", "launches"), first.reason)),
          run_rule, fmt::format("{}: {}", subject, elide(first.kernel, 80)), first.kernel);
    }
  }

  [[nodiscard]] GateResult evaluate(const Rule& rule, const Match& match, bool compares) const {
    const auto unknown = [&](const char* where, const std::string& gap) {
      return GateResult{.status = "failed",
                        .code = "null",
                        .message = fmt::format("{}{} {}", where, rule.field.name, gap)};
    };
    const Evidence now = now_.gather(rule, match.after);
    if (now.gap) return unknown("", *now.gap);
    if (!compares) return judge(rule, now.values, nullptr);
    const Evidence then = then_.gather(rule, match.before);
    if (then.gap) return unknown("In the baseline, ", *then.gap);
    if (match.paired() && rule.field.path.starts_with("speed_of_light.") &&
        match.before.front()->estimated != match.after.front()->estimated) {
      return unknown("", "is an estimate in only one report. Use the same --set for both.");
    }
    return judge(rule, now.values, &then.values);
  }

  [[nodiscard]] GateResult evaluate(const Rule& rule, const Match& match) const {
    if (!rule.needs_baseline()) return evaluate(rule, match, false);
    if (match.after.empty()) {
      return excusable("removed", "It is in the baseline, but was not measured in the report." +
                                      other_shapes(match, "report"));
    }
    if (match.before.empty()) {
      GateResult alone = evaluate(rule, match, false);
      if (alone.status == "failed") return alone;
      if (!match.other_shapes.empty()) {
        return excusable("new_shape", "This shape is new, so it was not compared." +
                                          other_shapes(match, "baseline"));
      }
      return {.status = "skipped",
              .code = "added",
              .message = "It is not in the baseline, so it was not compared."};
    }
    GateResult result = evaluate(rule, match, true);
    if (result.code == "increased" && rule.field.name == "duration_ns") {
      for (const auto& reason : reasons_for(match)) result.message += "; " + reason.summary;
    }
    return result;
  }

  void apply(const Rule& rule) {
    if (rule.field.scope == Scope::report) {
      add(evaluate(rule, {}, rule.needs_baseline()), rule.name, "report");
      return;
    }
    if (reads_survey(rule, report_)) {
      std::ranges::move(check_survey(rule, report_, baseline_), std::back_inserter(check_.results));
      return;
    }
    const Selection selection(rule);
    Launches judged;
    for (const auto& match : rule.field.scope == Scope::kernel ? by_name_ : by_shape_) {
      if (!selection.has(match.any()) || (match.after.empty() && !rule.needs_baseline())) continue;
      add(evaluate(rule, match), rule.name,
          match.shape ? fmt::format("{} ({})", match.label, describe(*match.shape)) : match.label,
          match.any().kernel);
      if (match.paired() || !rule.needs_baseline()) judged.push_back(&match.any());
    }
    // One live pattern must not cover for a misspelt one beside it.
    for (const auto& pattern : rule.kernels) {
      const KernelFilter filter({pattern});
      const auto hit = [&](auto* launch) {
        return filter.matches(launch->kernel, launch->mangled);
      };
      if (std::ranges::none_of(judged, hit)) add(no_match(rule, pattern), rule.name, pattern);
    }
    if (rule.kernels.empty() && judged.empty()) add(no_match(rule, ""), rule.name, "any kernel");
  }

  [[nodiscard]] GateResult no_match(const Rule& rule, const std::string& pattern) const {
    constexpr std::size_t most_names = 5;
    std::vector<std::string> names;
    for (const auto& match : by_name_) {
      if (!match.after.empty()) names.push_back(match.label);
    }
    names = closest_first(pattern, std::move(names));
    const bool more = names.size() > most_names;
    if (more) names.resize(most_names);
    return {
        .status = "failed",
        .code = "no_match",
        .message = fmt::format("The rule matches no kernel measured in {}. The report has {}{}{}.",
                               rule.needs_baseline() ? "both reports" : "the report",
                               names.empty() ? "no measured launches" : "", fmt::join(names, ", "),
                               more ? " and others" : "")};
  }

  const Report& report_;
  const Report& baseline_;
  const Rules& rules_;
  EvidenceSource now_, then_;
  std::vector<Match> by_shape_, by_name_;
  Check check_;
};

}  // namespace

Check check(const Report& report, const Report* baseline, const Rules& rules) {
  const Report none;
  return Checker(report, baseline != nullptr ? *baseline : none, rules).run();
}

}  // namespace kanalyze::compare
