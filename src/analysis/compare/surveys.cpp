#include "analysis/compare/surveys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/compare/conditions.hpp"
#include "analysis/compare/judge.hpp"
#include "base/units.hpp"
#include "model/comparison_words.hpp"
#include "model/kernel_filter.hpp"
#include "model/regroup.hpp"
#include "model/sampled_fields.hpp"

namespace kanalyze::compare {
namespace {

using Rows = std::vector<SurveyGroup>;

double mean_ns(const SurveyGroup& row) { return row.total_ns / static_cast<double>(row.launches); }

std::optional<Shape> shape_of(const SurveyGroup& row) {
  return row.grid && row.block ? std::optional(Shape{*row.grid, *row.block}) : std::nullopt;
}

/// By kernel, each with the shortest launches first. A rare duration, such as that of a first
/// launch, would have no counterpart and is left out.
std::map<std::string, Rows> rows_of(const Report& report, bool ignore_shape) {
  constexpr double least_share = 0.02;
  std::map<std::string, Rows> kernels;
  for (GroupRow& row :
       regroup(groups_of(report), ignore_shape ? GroupBy::kernel : GroupBy::shape, false)) {
    if (ignore_shape) row.sum.grid.reset();
    Rows& rows = kernels[row.sum.kernel];
    const auto usual = std::ranges::find(rows, shape_of(row.sum), shape_of);
    if (usual == rows.end() || row.sum.total_ns >= least_share * usual->total_ns)
      rows.push_back(std::move(row.sum));
  }
  for (auto& [name, rows] : kernels) std::ranges::sort(rows, {}, mean_ns);
  return kernels;
}

std::vector<Reason> sampled_reasons(const Sampled& before, const Sampled& after) {
  std::vector<Reason> reasons;
  if (before.verdict.bound && after.verdict.bound && before.verdict.bound != after.verdict.bound) {
    reasons.push_back(
        {"sampled.verdict.bound",
         fmt::format("bound by {}, was {}", *after.verdict.bound, *before.verdict.bound)});
  }
  for (const SampledField& field : sampled_fields) {
    const Number then = before.*field.member, now = after.*field.member;
    if (field.converted || !then || !now ||
        std::abs(*now - *then) <= error_of(before, field.name) + error_of(after, field.name))
      continue;
    const auto word = field.is_bytes() ? format_bytes : format_percent;
    reasons.push_back({std::string("sampled.") + field.name,
                       fmt::format("{} {} to {}", field.words, word(then), word(now)), then, now});
  }
  return reasons;
}

KernelChange change_of(const SurveyGroup* before, const SurveyGroup* after, double threshold_pct) {
  const SurveyGroup& any = after != nullptr ? *after : *before;
  KernelChange change{any.kernel, any.label, shape_of(any), after != nullptr ? "added" : "removed"};
  // The launches of a row take about the same time, so their mean stands for their median.
  if (before != nullptr) change.before = {before->launches, mean_ns(*before), before->total_ns};
  if (after != nullptr) change.after = {after->launches, mean_ns(*after), after->total_ns};
  if (before == nullptr || after == nullptr) return change;
  if (shape_of(*before) != change.shape) change.old_shape = shape_of(*before);
  if (before->sampled && after->sampled)
    change.reasons = sampled_reasons(*before->sampled, *after->sampled);
  change.change_pct = change_pct(mean_ns(*before), mean_ns(*after));
  if (std::abs(*change.change_pct) > threshold_pct &&
      std::abs(mean_ns(*after) - mean_ns(*before)) > duration_jitter_ns) {
    change.status = *change.change_pct > 0 ? "slower" : "faster";
  } else {
    change.status = change.reasons.empty() ? "unchanged" : "changed";
  }
  return change;
}

/// Rows of one shape pair in the order of their durations, or the closest ones where the two sides
/// have unequal numbers. One that is left on each side has changed its shape.
void pair_rows(Rows before, Rows after, double threshold_pct, std::vector<KernelChange>& changes) {
  const auto pair = [&](Rows::iterator old, Rows::iterator now) {
    changes.push_back(change_of(&*old, &*now, threshold_pct));
    before.erase(old);
    return after.erase(now);
  };
  const auto distance = [](const SurveyGroup& a, const SurveyGroup& b) {
    return shape_of(a) == shape_of(b) ? std::abs(std::log((mean_ns(a) + 1) / (mean_ns(b) + 1)))
                                      : INFINITY;
  };
  for (auto now = after.begin(); now != after.end();) {
    auto old = std::ranges::find(before, shape_of(*now), shape_of);
    if (old != before.end() && std::ranges::count(before, shape_of(*now), shape_of) !=
                                   std::ranges::count(after, shape_of(*now), shape_of)) {
      old = std::ranges::min_element(before, {}, [&](auto& row) { return distance(row, *now); });
      if (std::ranges::min_element(after, {}, [&](auto& row) { return distance(row, *old); }) !=
          now)
        old = before.end();
    }
    now = old != before.end() ? pair(old, now) : now + 1;
  }
  if (before.size() == 1 && after.size() == 1) pair(before.begin(), after.begin());
  for (const SurveyGroup& row : before) changes.push_back(change_of(&row, nullptr, threshold_pct));
  for (const SurveyGroup& row : after) changes.push_back(change_of(nullptr, &row, threshold_pct));
}

struct Reading {
  Values values;
  double error = 0;
  std::string why_null;
};

Reading read(const Rule& rule, const SurveyKernel& kernel) {
  if (rule.field.scope != FieldPath::Scope::sampled) return {{{kernel.mean_ns}}};
  if (!kernel.sampled) return {.why_null = "it was not sampled. Use kanalyze survey --counters."};
  Reading reading{.error = error_of(*kernel.sampled, rule.field.path)};
  gather(rule.field, *kernel.sampled, reading.values);
  if (reading.values.nulls == 0) return reading;
  reading.why_null =
      why_unknown(*kernel.sampled, rule.field.path.substr(0, rule.field.path.find('.')));
  if (reading.why_null.empty()) reading.why_null = "the samples do not tell it.";
  return reading;
}

GateResult judge_kernel(Rule rule, const SurveyKernel& kernel, const Report& baseline) {
  const auto unknown = [&](const char* where, const Reading& reading) {
    // Most programs have a few kernels that are too rare to be seen.
    const bool is_minor = rule.kernels.empty() && kernel.kernel_time_pct < 1 && kernel.sampled;
    return GateResult{
        .status = is_minor ? "skipped" : "failed",
        .code = "null",
        .message = fmt::format("{}{} is null: {}", where, rule.field.name, reading.why_null)};
  };
  const Reading now = read(rule, kernel);
  if (!now.why_null.empty()) return unknown("", now);
  std::optional<Reading> then;
  if (rule.needs_baseline()) {
    const auto& kernels = baseline.survey->kernels;
    auto old = std::ranges::find(kernels, kernel.mangled, &SurveyKernel::mangled);
    if (old == kernels.end())
      old = std::ranges::find(kernels, kernel.kernel, &SurveyKernel::kernel);
    if (old != kernels.end()) then = read(rule, *old);
    if (then && !then->why_null.empty()) return unknown("In the baseline, ", *then);
  }
  if (then) rule.slack = std::max(rule.slack, now.error + then->error);
  GateResult result = judge(rule, now.values, then ? &then->values : nullptr);
  if (rule.needs_baseline() && !then && result.status != "failed") {
    return {.status = "skipped",
            .code = "added",
            .message = "It is not in the baseline, so it was not compared."};
  }
  if (now.error > 0) result.message += fmt::format(" (sampled, +- {})", format_number(now.error));
  return result;
}

}  // namespace

Diff diff_surveys(const Report& before, const Report& after, const DiffOptions& options) {
  Diff result{.threshold_pct = options.threshold_pct};
  // A survey from before there were groups has no shapes.
  const bool ignore_shape =
      options.ignore_shape || before.survey->groups.empty() || after.survey->groups.empty();
  auto old_rows = rows_of(before, ignore_shape), new_rows = rows_of(after, ignore_shape);
  for (const auto& [kernel, rows] : old_rows) new_rows.try_emplace(kernel);
  for (auto& [kernel, rows] : new_rows)
    pair_rows(old_rows[kernel], std::move(rows), options.threshold_pct, result.changes);
  std::ranges::stable_sort(result.changes, std::greater(), [](const KernelChange& change) {
    if (change.status == "unchanged") return -1.0;
    const auto mean = [](const std::optional<Timing>& side) {
      return side ? *side->median_duration_ns : 0;
    };
    return std::abs(mean(change.after) - mean(change.before)) *
           static_cast<double>((change.after ? change.after : change.before)->launches);
  });
  result.warnings = differences(before, after, {});
  std::ranges::move(own_warnings(before, "the old report"), std::back_inserter(result.warnings));
  std::ranges::move(own_warnings(after, "the new report"), std::back_inserter(result.warnings));
  return result;
}

bool reads_survey(const Rule& rule, const Report& report) {
  return rule.field.scope == FieldPath::Scope::sampled ||
         (rule.field.name == "duration_ns" && report.survey && report.launches.empty() &&
          report.unmeasured.empty());
}

std::vector<GateResult> check_survey(const Rule& rule, const Report& report,
                                     const Report& baseline) {
  std::vector<GateResult> results;
  const auto fail = [&](const std::string& subject, const char* code, const std::string& message) {
    results.push_back({rule.name, std::nullopt, subject, "failed", code, message});
    return results;
  };
  if (!report.survey)
    return fail("report", "null", "The report has no survey. Use kanalyze survey --counters.");
  if (rule.needs_baseline() && !baseline.survey)
    return fail("baseline", "null", "The baseline has no survey to compare with.");
  const KernelFilter wanted(rule.kernels), excluded(rule.exclude);
  std::vector<const SurveyKernel*> judged;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    if (!wanted.matches(kernel.kernel, kernel.mangled) ||
        (!rule.exclude.empty() && excluded.matches(kernel.kernel, kernel.mangled)))
      continue;
    GateResult& result = results.emplace_back(judge_kernel(rule, kernel, baseline));
    std::tie(result.rule, result.kernel, result.subject) =
        std::tie(rule.name, kernel.kernel, kernel.label);
    if (result.status != "skipped") judged.push_back(&kernel);
  }
  for (const std::string& pattern :
       rule.kernels.empty() ? std::vector<std::string>{""} : rule.kernels) {
    const KernelFilter filter(pattern.empty() ? std::vector<std::string>() : std::vector{pattern});
    if (std::ranges::any_of(
            judged, [&](auto* kernel) { return filter.matches(kernel->kernel, kernel->mangled); }))
      continue;
    fail(pattern.empty() ? "any kernel" : pattern, "no_match",
         "The rule matches no kernel of the survey that it can judge.");
  }
  return results;
}

}  // namespace kanalyze::compare
