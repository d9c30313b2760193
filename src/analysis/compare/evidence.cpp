#include "analysis/compare/evidence.hpp"

#include <fmt/format.h>

#include <set>

#include "base/units.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::compare {
namespace {

using Gap = std::optional<std::string>;

std::string null_reason(const FieldPath& field, const Launch& launch, const Options& options) {
  if (auto reason = why_unknown(launch, field.path)) return *reason;
  if (field.path.starts_with("counters.") && !launch.counters.contains(field.path.substr(9))) {
    return std::ranges::count(options.metrics, field.path.substr(9)) > 0
               ? "asked for, but not collected; see the report's warnings"
               : "not collected; add it with --metrics";
  }
  return "";
}

/// A finding is also absent when the counters that reveal it were not collected.
Gap unexamined_finding(const Rule& rule, const Launch& launch) {
  const bool only_forbids = !rule.none_of.empty() && rule.field.path == "findings.id" &&
                            !rule.equals && rule.one_of.empty() && !rule.unchanged;
  for (const auto& id : only_forbids ? rule.none_of : finding_ids) {
    const std::string reason = why_unjudged(launch, id);
    // Rules on all findings hold for --set full, though this one also needs --source.
    if (id == "expensive_arithmetic" && !only_forbids) continue;
    if (!reason.empty() && std::ranges::count(rule.one_of, id) == 0) {
      return fmt::format("cannot rule out {}: {}", id, reason);
    }
  }
  return std::nullopt;
}

/// Values that are present, or lists that are empty, and yet prove nothing.
Gap hidden_gap(const Rule& rule, const Launch& launch, const Options& options) {
  const auto not_collected = [&](const char* list, const char* option, bool in_use) {
    if (!in_use) return fmt::format("was not collected. Use {}.", option);
    return "was not collected: " + why_unknown(launch, list).value_or("the GPU gave none.");
  };
  const std::string_view path = rule.field.path;
  if (path.starts_with("findings.")) return unexamined_finding(rule, launch);
  if (path.starts_with("stalls.") && launch.stalls.empty())
    return not_collected("stalls", "--set full", options.set == "full");
  if (path.starts_with("source.") && launch.source.empty())
    return not_collected("source", "--source", options.source);
  if (path.starts_with("ranks.") && !launch.rank)
    return "is unknown, since the launches have no rank. Run them under mpirun, srun or torchrun.";
  if (path.starts_with("speed_of_light.") && launch.estimated && rule.max) {
    return fmt::format("is only a lower bound, which cannot prove a maximum.{}",
                       options.set == "sol" || options.set == "full" ? "" : " Use --set sol.");
  }
  return std::nullopt;
}

Evidence from_launches(const Rule& rule, const Launches& launches, const Options& options) {
  Evidence evidence;
  Launches lacking;
  for (const Launch* launch : launches) {
    const std::size_t nulls = evidence.values.nulls;
    gather(rule.field, *launch, evidence.values);
    if (evidence.values.nulls > nulls) lacking.push_back(launch);
  }
  if (!lacking.empty()) {
    const std::string reason = null_reason(rule.field, *lacking.front(), options);
    evidence.gap = fmt::format("is null in {} of {}{}{}", format_count(std::ssize(lacking)),
                               counted(std::ssize(launches), "launch", "launches"),
                               reason.empty() ? "." : ": ", reason);
  }
  return evidence;
}

}  // namespace

EvidenceSource::EvidenceSource(const Report& report) : report_(&report) {
  for (const auto& summary : report.kernels) summaries_.emplace(identity(summary), &summary);
}

Evidence EvidenceSource::gather(const Rule& rule, const Launches& launches) const {
  Evidence evidence;
  if (rule.field.scope == FieldPath::Scope::launch) {
    evidence = from_launches(rule, launches, report_->options);
  } else if (rule.field.scope == FieldPath::Scope::report) {
    compare::gather(rule.field, *report_, evidence.values);
  } else {
    std::set<std::string_view> seen;
    for (const Launch* launch : launches) {
      if (!seen.insert(identity(*launch)).second) continue;
      const auto found = summaries_.find(identity(*launch));
      if (found == summaries_.end()) {
        ++evidence.values.nulls;
      } else {
        compare::gather(rule.field, *found->second, evidence.values);
      }
    }
  }
  if (!evidence.gap && evidence.values.nulls > 0) evidence.gap = "is null.";
  for (const Launch* launch : launches) {
    if (!evidence.gap) evidence.gap = hidden_gap(rule, *launch, report_->options);
  }
  return evidence;
}

}  // namespace kanalyze::compare
