#include "model/regroup.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "model/sampled_fields.hpp"

namespace kanalyze {
namespace {

using Members = std::vector<const SurveyGroup*>;

double mean_ns(const SurveyGroup& group) {
  return group.total_ns / static_cast<double>(std::max<std::int64_t>(group.launches, 1));
}

/// The innermost two classes, since one such as Linear says little.
std::string module_text(const std::optional<Origin>& origin) {
  const std::string path = origin ? origin->module.value_or("") : "";
  const std::size_t last = path.rfind('/');
  return last == std::string::npos || last == 0 ? path : path.substr(path.rfind('/', last - 1) + 1);
}

std::string name_of(const SurveyGroup& group, GroupBy by) {
  const auto or_else = [](const std::string& name, const char* none) {
    return name.empty() ? none : name;
  };
  if (by == GroupBy::line) {
    const bool is_backward = group.origin && group.origin->backward && group.origin->operator_;
    return or_else(line_text(group.origin), is_backward ? "(backward pass)" : "(no line)");
  }
  if (by == GroupBy::operator_) return or_else(operator_text(group.origin), "(no operator)");
  if (by == GroupBy::module) return or_else(module_text(group.origin), "(no module)");
  if (by != GroupBy::range) return group.label;
  return or_else(group.origin ? fmt::format("{}", fmt::join(group.origin->nvtx, " / ")) : "",
                 "(no range)");
}

/// What tells rows of one name apart.
std::string detail_of(const SurveyGroup& group, GroupBy by) {
  if (by == GroupBy::line) return group.origin ? group.origin->file.value_or("") : "";
  if (by == GroupBy::kernel) return group.mangled;
  if (by != GroupBy::shape) return "";
  return fmt::format("{} {} {}", group.mangled, group.grid.value_or(Dim3{}),
                     group.block.value_or(Dim3{}));
}

SurveyGroup sum_of(const Members& members) {
  SurveyGroup sum = *members.front();
  for (const SurveyGroup* group : std::span(members).subspan(1)) {
    sum.launches += group->launches;
    sum.total_ns += group->total_ns;
    for (const auto member : {&SurveyGroup::critical_ns, &SurveyGroup::step_launches,
                              &SurveyGroup::step_ns, &SurveyGroup::step_critical_ns}) {
      if (group->*member) sum.*member = (sum.*member).value_or(0) + *(group->*member);
    }
    if (group->grid != sum.grid || group->block != sum.block) sum.grid = sum.block = std::nullopt;
  }
  sum.sampled = mean_sampled(members);
  return sum;
}

}  // namespace

std::vector<SurveyGroup> groups_of(const Report& report) {
  if (report.survey && !report.survey->groups.empty()) return report.survey->groups;
  std::vector<SurveyGroup> groups;
  if (report.survey) {
    // A survey from before there were groups.
    for (const SurveyKernel& kernel : report.survey->kernels) {
      groups.push_back({kernel.kernel,
                        kernel.mangled,
                        kernel.label,
                        0,
                        {},
                        {},
                        kernel.launches,
                        kernel.total_ns});
    }
    return groups;
  }
  std::map<std::string_view, std::string> labels;
  for (const KernelSummary& kernel : report.kernels) labels[kernel.kernel] = kernel.label;
  for (const Launch& launch : report.launches) {
    if (!launch.duration_ns) continue;
    const std::string& label = labels.try_emplace(launch.kernel, launch.kernel).first->second;
    SurveyGroup& group =
        groups.emplace_back(SurveyGroup{launch.kernel, launch.mangled, label, launch.device,
                                        launch.grid, launch.block, 1, *launch.duration_ns});
    group.origin = launch.origin.value_or(Origin{});
    if (!launch.nvtx.empty()) group.origin->nvtx = launch.nvtx;
  }
  std::ranges::stable_sort(groups, std::greater(), &SurveyGroup::total_ns);
  return groups;
}

std::vector<GroupRow> regroup(const std::vector<SurveyGroup>& groups, GroupBy by, bool for_step) {
  // As wide as a group may be, and some microseconds of jitter.
  const auto does_the_same = [&](const SurveyGroup& a, const SurveyGroup& b) {
    return by != GroupBy::shape ||
           std::abs(std::log((mean_ns(a) + 3000) / (mean_ns(b) + 3000))) < std::log(1.25);
  };
  std::map<std::pair<std::string, std::string>, std::vector<Members>> sorted;
  for (const SurveyGroup& group : groups) {
    if (for_step && !(group.step_launches > 0)) continue;
    auto& rows = sorted[{name_of(group, by), detail_of(group, by)}];
    auto row =
        std::ranges::find_if(rows, [&](auto& one) { return does_the_same(*one.front(), group); });
    (row != rows.end() ? *row : rows.emplace_back()).push_back(&group);
  }
  std::vector<GroupRow> result;
  for (const auto& [key, rows] : sorted) {
    for (const Members& members : rows) result.push_back({key.first, sum_of(members)});
  }
  std::ranges::stable_sort(result, std::greater(), [&](const GroupRow& row) {
    return for_step ? row.sum.step_ns.value_or(0) : row.sum.total_ns;
  });
  return result;
}

std::string line_text(const std::optional<Origin>& origin) {
  if (!origin) return "";
  if (!origin->file || !origin->line) return origin->function.value_or("");
  return fmt::format("{}:{}", origin->file->substr(origin->file->rfind('/') + 1), *origin->line);
}

std::string operator_text(const std::optional<Origin>& origin) {
  if (!origin || !origin->operator_) return "";
  const bool says_so = origin->operator_->find("ackward") != std::string::npos;
  return *origin->operator_ + (origin->backward && !says_so ? " (backward)" : "");
}

}  // namespace kanalyze
