#include "analysis/compare/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/conditions.hpp"
#include "analysis/compare/reasons.hpp"
#include "base/units.hpp"
#include "model/codes.hpp"
#include "model/comparison_words.hpp"

namespace kanalyze::compare {
namespace {

std::optional<Timing> timing_of(const Launches& launches) {
  if (launches.empty()) return std::nullopt;
  Timing timing = {std::ssize(launches)};
  const Sample known = durations(launches);
  if (!known.empty()) timing.median_duration_ns = median(known);
  if (known.size() == launches.size()) timing.total_duration_ns = total(known);
  return timing;
}

bool stands_out(double before_ns, double after_ns, Number noise_pct, double threshold_pct) {
  return std::abs(after_ns - before_ns) > duration_jitter_ns &&
         std::abs(change_pct(before_ns, after_ns)) > std::max(threshold_pct, noise_pct.value_or(0));
}

void compare_times(const Match& match, double threshold_pct, KernelChange& change) {
  const Sample before = durations(match.before);
  const Sample after = durations(match.after);
  if (before.empty() || after.empty() || median(before) <= 0) {
    change.status = "unknown";
    change.reasons.push_back({"duration_ns", "the duration is not known in both reports"});
    return;
  }
  change.change_pct = change_pct(median(before), median(after));
  change.noise_pct = median_noise_pct(before, after);
  if (stands_out(median(before), median(after), change.noise_pct, threshold_pct)) {
    change.status = *change.change_pct > 0 ? "slower" : "faster";
    return;
  }
  const double old_mean = trimmed_mean(before);
  const double new_mean = trimmed_mean(after);
  if (stands_out(old_mean, new_mean, trimmed_mean_noise_pct(before, after), threshold_pct)) {
    change.status = new_mean > old_mean ? "slower" : "faster";
    change.reasons.insert(change.reasons.begin(),
                          {"duration_ns",
                           fmt::format("only some launches: trimmed mean {} ({} to {})",
                                       format_change(change_pct(old_mean, new_mean)),
                                       format_duration(old_mean), format_duration(new_mean)),
                           old_mean, new_mean});
    return;
  }
  change.status = change.reasons.empty() ? "unchanged" : "changed";
}

using KernelNames = std::set<std::string_view>;

KernelNames unmeasured_kernels(const Report& report) {
  KernelNames names;
  for (const auto& launch : report.unmeasured) names.insert(launch.kernel);
  return names;
}

/// Why a kernel may be in one report only, though the program still runs it.
std::vector<Reason> absence_reasons(const Match& match, const KernelNames& unmeasured_there) {
  std::vector<Reason> reasons;
  reasons.reserve(match.other_shapes.size());
  const char* there = match.after.empty() ? "new" : "old";
  for (const auto& shape : match.other_shapes) {
    reasons.push_back(
        {"grid", fmt::format("the {} report has it with {}", there, describe(shape))});
  }
  if (unmeasured_there.contains(match.any().kernel)) {
    reasons.push_back({"unmeasured", fmt::format("it ran unmeasured in the {} report", there)});
  }
  return reasons;
}

/// The time that a change gains or loses over all of the kernel's launches.
double weight_ns(const KernelChange& change) {
  if (change.status == "unchanged") return -1;
  const auto mean_ns = [](const std::optional<Timing>& side) {
    return side ? side->total_duration_ns.value_or(0) / side->launches : 0;
  };
  return std::abs(mean_ns(change.after) - mean_ns(change.before)) *
         (change.after ? change.after : change.before)->launches;
}

void warn_of_run(const Report& report, std::string_view whose, std::vector<Warning>& warnings) {
  if (!report.unmeasured.empty()) {
    warnings.push_back(
        {Code("unmeasured"),
         fmt::format(
             "In {}, {} went unmeasured and cannot be compared; 'kanalyze report' says why.", whose,
             counted(std::ssize(report.unmeasured), "launch", "launches"))});
  }
  std::ranges::move(own_warnings(report, whose), std::back_inserter(warnings));
}

/// The median and the trimmed mean both leave out the slowest launches.
void warn_of_slowest_launches(Diff& result) {
  constexpr int most_kernels = 5;
  int warned = 0;
  for (const KernelChange& change : result.changes) {
    if (change.status != "unchanged" && change.status != "changed") continue;
    const Timing &before = *change.before, &after = *change.after;
    if (!before.total_duration_ns || !after.total_duration_ns) continue;
    const double old_mean = *before.total_duration_ns / before.launches;
    const double new_mean = *after.total_duration_ns / after.launches;
    if (!stands_out(old_mean, new_mean, change.noise_pct, result.threshold_pct)) continue;
    result.warnings.push_back(
        {Code("slowest_launches"),
         fmt::format("The slowest launches of {} moved its mean by {}. They were taken for "
                     "interruptions; measure more launches to be sure.",
                     change.label, format_change(change_pct(old_mean, new_mean)))});
    if (++warned == most_kernels) return;
  }
}

void warn_of_unexplained(Diff& result, const char* lacking) {
  const auto count = std::ranges::count_if(result.changes, [](const KernelChange& change) {
    return change.reasons.empty() && (change.status == "slower" || change.status == "faster");
  });
  if (count == 0) return;
  result.warnings.push_back(
      {Code("unexplained"),
       fmt::format("--set full{} measures more, and may explain the change in {}.", lacking,
                   counted(count, "kernel"))});
}

void warn_of_doubts(Diff& result, const Options& before, const Options& after) {
  const auto takes_few = [](const Options& options) {
    return options.top ||
           (options.launch_count && (*options.launch_count < 3 || !options.per_kernel));
  };
  const auto unsure = std::ranges::count_if(
      result.changes, [](const auto& change) { return change.change_pct && !change.noise_pct; });
  if (unsure > 0) {
    result.warnings.push_back(
        {Code("few_launches"),
         fmt::format("The noise of {} is unknown, so a small change may be chance. Measure 3 or "
                     "more launches of each: {}.",
                     counted(unsure, "kernel"),
                     takes_few(before) || takes_few(after)
                         ? "--per-kernel -c 10"
                         : "make the program launch them more often")});
  }
}

}  // namespace

void slim_for_diff(Launch& launch) {
  Launch unread;
  std::swap(launch.counters, unread.counters);
  std::swap(launch.stalls, unread.stalls);
  std::swap(launch.source, unread.source);
  std::swap(launch.instructions, unread.instructions);
  std::swap(launch.nvtx, unread.nvtx);
  std::swap(launch.peak, unread.peak);
  std::swap(launch.verdict.reason, unread.verdict.reason);
  std::swap(launch.findings, unread.findings);
  std::swap(launch.unknown, unread.unknown);
  for (const auto& finding : unread.findings) launch.findings.push_back({.id = finding.id});
  for (const auto& [path, reason] : unread.unknown) {
    if (path.starts_with("findings")) launch.unknown.emplace(path, "not judged");
  }
}

Diff diff(const Report& before, const Report& after, const DiffOptions& options) {
  auto matches = match_launches(before, after, options.ignore_shape);
  pair_changed_shapes(matches);
  const KernelNames unmeasured_before = unmeasured_kernels(before);
  const KernelNames unmeasured_after = unmeasured_kernels(after);
  Diff result = {.threshold_pct = options.threshold_pct};
  result.changes.reserve(matches.size());
  for (const auto& match : matches) {
    KernelChange change = {match.any().kernel, match.label, match.shape};
    change.before = timing_of(match.before);
    change.after = timing_of(match.after);
    if (match.paired()) {
      change.reasons = reasons_for(match);
      change.old_shape = match.old_shape;
      if (match.old_shape)
        change.reasons.insert(change.reasons.begin(),
                              {"grid", "was " + describe(*match.old_shape)});
      compare_times(match, options.threshold_pct, change);
    } else {
      change.status = change.after ? "added" : "removed";
      change.reasons = absence_reasons(match, change.after ? unmeasured_before : unmeasured_after);
    }
    result.changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(result.changes, std::greater(), weight_ns);

  result.warnings = differences(before, after, matches);
  warn_of_run(before, "the old report", result.warnings);
  warn_of_run(after, "the new report", result.warnings);
  warn_of_doubts(result, before.options, after.options);
  warn_of_slowest_launches(result);
  const bool old_full = before.options.set == "full", new_full = after.options.set == "full";
  if (!old_full || !new_full)
    warn_of_unexplained(result, old_full || new_full ? " for both runs" : "");
  return result;
}

}  // namespace kanalyze::compare
