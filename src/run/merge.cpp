#include "run/merge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/version.hpp"
#include "kanalyze/error.hpp"
#include "model/regroup.hpp"
#include "run/assemble.hpp"

namespace kanalyze::run {
namespace {

/// The options that change what the numbers mean, where the two differ.
std::vector<std::string> differences(const Options& left, const Options& right) {
  std::vector<std::string> names;
  if (left.set != right.set) names.emplace_back("--set");
  if (left.cache_control != right.cache_control) names.emplace_back("--cache-control");
  if (left.replay_mode != right.replay_mode) names.emplace_back("--replay-mode");
  if (left.kernel_names != right.kernel_names) names.emplace_back("-k");
  if (left.launch_count != right.launch_count) names.emplace_back("-c");
  if (left.launch_skip != right.launch_skip) names.emplace_back("-s");
  if (left.per_kernel != right.per_kernel) names.emplace_back("--per-kernel");
  if (left.top != right.top) names.emplace_back("--top");
  if (left.nvtx_include != right.nvtx_include) names.emplace_back("--nvtx-include");
  if (left.nvtx_exclude != right.nvtx_exclude) names.emplace_back("--nvtx-exclude");
  if (left.profile_from_start != right.profile_from_start)
    names.emplace_back("--profile-from-start");
  return names;
}

template <class Item>
void append(std::vector<Item>& all, std::vector<Item>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

void warn_of_missing_ranks(Report& report) {
  std::set<int> ranks;
  for (const auto& launch : report.launches) {
    if (launch.rank) ranks.insert(*launch.rank);
  }
  static const std::vector<SurveyKernel> none;
  for (const auto& kernel :
       report.launches.empty() && report.survey ? report.survey->kernels : none) {
    for (const auto& launch : kernel.representatives) {
      if (launch.rank) ranks.insert(*launch.rank);
    }
  }
  int expected = 0;
  while (ranks.contains(expected)) ++expected;
  const int highest = ranks.empty() ? -1 : *ranks.rbegin();
  if (expected > highest && expected >= report.world_size.value_or(0)) return;
  const std::string share = report.world_size ? fmt::format(" {} of the job's {} ranks have one.",
                                                            ranks.size(), *report.world_size)
                                              : "";
  add_warning(report, {Code("rank_missing"),
                       fmt::format("Rank {} has no measured launch here, so the spread over "
                                   "ranks leaves it out.{} Is its report missing?",
                                   expected, share)});
}

void warn_of_mixed_gpus(Report& report) {
  std::set<std::string> models;
  for (const auto& device : report.devices) models.insert(device.name);
  if (models.size() < 2) return;
  add_warning(report, {Code("gpus_mixed"),
                       fmt::format("The launches ran on different GPU models ({}), so a "
                                   "kernel's median and its spread over ranks mix them.",
                                   fmt::join(models, ", "))});
}

}  // namespace

void Merger::add(Report report, const std::string& name) {
  refuse_repeats(report, name);
  if (first_name_.empty()) {
    first_name_ = name;
    merged_.command = report.command;
    merged_.host = report.host;
    merged_.options = report.options;
    merged_.exit_code = report.exit_code;
  }
  compare_with_first(report, name);
  merged_.world_size = std::max(merged_.world_size, report.world_size);
  if (merged_.exit_code.value_or(0) == 0 && report.exit_code) merged_.exit_code = report.exit_code;

  std::vector<int> device_indices;
  device_indices.reserve(report.devices.size());
  for (const auto& device : report.devices)
    device_indices.push_back(journal::add_device(merged_.devices, device));
  const auto renumber = [&](auto& items) {
    for (auto& item : items) {
      if (std::cmp_greater_equal(static_cast<unsigned>(item.device), device_indices.size())) {
        throw Error(name + " is damaged: it refers to a GPU that it does not list.");
      }
      item.device = device_indices[item.device];
    }
  };
  renumber(report.launches);
  renumber(report.sampling);
  if (report.survey) {
    if (report.survey->groups.empty()) report.survey->groups = groups_of(report);
    renumber(report.survey->gpus);
    renumber(report.survey->groups);
    surveys_.push_back({std::move(*report.survey), std::move(report.sampling)});
  } else {
    lacks_survey_ = true;
    append(merged_.sampling, report.sampling);
  }
  append(merged_.launches, report.launches);
  append(merged_.unmeasured, report.unmeasured);
  for (auto& warning : report.warnings) {
    // These are judged afresh: an earlier merge may have lacked a rank that this one has.
    // A report from before world_size has only its warning to say how large the job was.
    const bool is_sole_record = !report.world_size && warning.message.starts_with("Only ");
    if ((warning.code != "rank_missing" || is_sole_record) && warning.code != "gpus_mixed")
      add_warning(merged_, std::move(warning));
  }
}

void Merger::refuse_repeats(const Report& report, const std::string& name) {
  std::set<Fingerprint> own;
  std::set<std::tuple<int, std::int64_t, std::optional<int>>> processes;
  for (const auto& launch : report.launches) {
    if (!processes.emplace(launch.device, launch.pid, launch.rank).second) continue;
    own.emplace(report.devices.at(launch.device).host, launch.pid, launch.rank, launch.duration_ns);
  }
  if (report.survey && !report.survey->kernels.empty()) {
    for (const auto& launch : report.survey->kernels.front().representatives) {
      own.emplace(report.host, launch.pid.value_or(0), launch.rank, launch.duration_ns);
    }
  }
  for (const GpuSampling& gpu : report.sampling) {
    if (seen_.emplace(report.host, -1 - gpu.samples, std::nullopt, gpu.duration_ns).second ||
        !own.empty())
      continue;
    throw Error(name + " repeats the samples of an earlier file. Name each report once.");
  }
  for (const auto& fingerprint : own) {
    if (seen_.insert(fingerprint).second) continue;
    throw Error(
        fmt::format("{} repeats the launches of process {}, which an earlier file holds. Name each "
                    "report once, and leave out the result of an earlier merge.",
                    name, std::get<1>(fingerprint)));
  }
}

void Merger::compare_with_first(const Report& report, const std::string& name) {
  auto different = differences(merged_.options, report.options);
  if (report.command != merged_.command) different.emplace_back("the command");
  if (report.world_size && merged_.world_size && report.world_size != merged_.world_size)
    different.emplace_back("the number of ranks");
  if (!different.empty()) {
    add_warning(merged_,
                {Code("reports_differ"),
                 fmt::format("{} differs from {} in {}, so their launches may not be comparable.",
                             name, first_name_, fmt::join(different, ", "))});
  }
}

Report Merger::finish() && {
  merged_.tool.version = version();
  if (!surveys_.empty() && lacks_survey_) {
    add_warning(merged_,
                {Code("survey_dropped"),
                 "Only some of the reports have a survey, so each stays in its own report."});
  } else if (!surveys_.empty()) {
    SurveyPart sum = merge_surveys(std::move(surveys_));
    merged_.survey = std::move(sum.survey);
    merged_.sampling = std::move(sum.sampling);
  }
  std::ranges::stable_sort(merged_.launches, {}, &Launch::rank);
  std::ranges::stable_sort(merged_.unmeasured, {}, &Unmeasured::rank);
  std::int64_t id = 0;
  for (auto& launch : merged_.launches) launch.id = ++id;
  warn_of_missing_ranks(merged_);
  warn_of_mixed_gpus(merged_);
  return std::move(merged_);
}

}  // namespace kanalyze::run
