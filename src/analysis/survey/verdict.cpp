#include "analysis/survey/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/survey/calls.hpp"
#include "base/units.hpp"
#include "model/names.hpp"

namespace kanalyze::analysis {
namespace {

std::string about_kernels(const Survey& survey) {
  const SurveyKernel& heaviest = survey.kernels.front();
  return fmt::format("{} has {} of their time. 'kanalyze --top 3' measures the heaviest ones.",
                     heaviest.label, format_percent(heaviest.kernel_time_pct));
}

std::string about_transfers(const Survey& survey) {
  const char* advice = "Move less data, in fewer copies, or overlap them with kernels on streams.";
  if (survey.copies.empty()) return advice;
  const SurveyCopies& most =
      *std::ranges::max_element(survey.copies, {}, &SurveyCopies::exposed_ns);
  return fmt::format(
      "{} moved {} at {}. {}",
      most.direction == "memset" ? counted(most.count, "memset")
                                 : counted(most.count, "copy", "copies"),
      format_bytes(static_cast<double>(most.bytes)), format_bandwidth(most.bytes_per_s),
      most.pageable ? "That memory is pageable: allocate it with cudaMallocHost." : advice);
}

std::string about_launches(const Survey& survey) {
  const char* advice = "Fuse kernels, synchronise less often or launch them as a CUDA graph.";
  if (survey.launches == 0) return advice;
  const auto launches = static_cast<double>(survey.launches);
  return fmt::format("The GPU idles for {} a launch, and runs it in {}. {}",
                     format_duration(survey.time.launch_overhead_ns / launches),
                     format_duration(survey.time.kernels_ns / launches), advice);
}

std::string about_startup(const Survey& survey) {
  const auto costliest = std::ranges::find_if(survey.api, [](const SurveyCalls& calls) {
    const CallKind kind = classify_call(calls.name);
    return kind == CallKind::setup || kind == CallKind::release;
  });
  std::string text =
      fmt::format("{} passed before CUDA was ready", format_duration(survey.before_cuda_ns));
  if (costliest != survey.api.end()) {
    text += fmt::format(", and {} in {} of {}", format_duration(costliest->total_ns),
                        counted(costliest->calls, "call"), costliest->name);
  }
  return text + ". Give each process more work, and reuse allocations.";
}

std::string about_host(const Survey& survey) {
  return fmt::format(
      "The GPU is busy for only {}. Profile the CPU side, or let it work while the GPU does.",
      format_percent(survey.gpu_busy_pct));
}

std::string about_step_kernels(const Survey& survey) {
  std::map<std::string_view, double> critical_ns;
  for (const SurveyGroup& group : survey.groups) {
    critical_ns[group.label] += group.step_critical_ns.value_or(0);
  }
  const auto [label, ns] =
      *std::ranges::max_element(critical_ns, {}, [](auto& kernel) { return kernel.second; });
  if (survey.steps->power.slack_ns > 0.5 * survey.steps->time.kernels_ns) {
    return "They run while the host is still at work, so faster ones would gain little.";
  }
  return fmt::format("The heaviest, {}, adds {}.", label,
                     format_duration(std::min(ns, survey.steps->duration_ns)));
}

std::string about_step_transfers(const Survey& survey) {
  const bool pageable =
      !survey.copies.empty() &&
      std::ranges::max_element(survey.copies, {}, &SurveyCopies::exposed_ns)->pageable;
  return pageable ? "Most of that is copies to or from pageable memory."
                  : "Move less data, in fewer copies, or overlap them with kernels on streams.";
}

std::string about_step_launches(const Survey& survey) {
  const Steps& steps = *survey.steps;
  const auto launches = static_cast<double>(steps.launches);
  return fmt::format("A launch runs for {} on average, and the GPU then idles for {}.",
                     format_duration(steps.time.kernels_ns / launches),
                     format_duration(steps.power.idle_ns / launches));
}

std::string about_step_allocation(const Survey& /*survey*/) {
  return "Do that once, before the loop.";
}

std::string about_step_host(const Survey& survey) {
  const Steps& steps = *survey.steps;
  const GpuWait* wait = survey.gpu_waits.empty() ? nullptr : survey.gpu_waits.data();
  if (wait == nullptr || wait->step_ns.value_or(0) < 0.5 * steps.power.idle_ns) {
    return about_step_launches(survey);
  }
  const bool has_line = wait->origin && wait->origin->file && wait->origin->line;
  return fmt::format("The GPU waits {} for the host to reach {}.", format_duration(wait->step_ns),
                     has_line ? place_name(*wait->origin->file, *wait->origin->line) : wait->next);
}

using Explanation = std::string (*)(const Survey&);

/// `explanations` are in the order of the parts of `time`.
SurveyVerdict verdict_of(const Survey& survey, const TimeBreakdown& time, double whole_ns,
                         bool of_step, const std::array<Explanation, 5>& explanations) {
  struct TimeShare {
    double ns;
    const char *bound, *subject;
  };
  const auto parts = std::to_array<TimeShare>({
      {time.kernels_ns, "kernels", "Kernels take"},
      {time.transfers_ns, "transfers", "Transfers that no kernel hides take"},
      {time.launch_overhead_ns, "launch_overhead", "Launching and synchronising take"},
      {time.startup_ns, "startup",
       of_step ? "Allocating, freeing and setting up take" : "Allocation, start-up and exit take"},
      {time.host_ns, "host", "The program's own code on the host takes"},
  });
  const TimeShare* largest = &*std::ranges::max_element(parts, {}, &TimeShare::ns);
  return {
      largest->bound,
      fmt::format("{} {} of {}. {}", largest->subject, format_percent(100 * largest->ns / whole_ns),
                  of_step ? "a step" : "the run", explanations.at(largest - parts.data())(survey))};
}

}  // namespace

SurveyVerdict survey_verdict(const Survey& survey) {
  if (survey.wall_ns <= 0) return {std::nullopt, "Nothing was recorded."};
  return verdict_of(survey, survey.time, survey.wall_ns, false,
                    {about_kernels, about_transfers, about_launches, about_startup, about_host});
}

SurveyVerdict step_verdict(const Survey& survey) {
  const Steps& steps = *survey.steps;
  // Kernels that hide behind the host may fill most of a step and still not bound it.
  const double hidden_ns = std::min(steps.power.slack_ns, steps.time.kernels_ns);
  if (hidden_ns > 0.5 * steps.duration_ns) {
    constexpr std::int64_t queued_gap_ns = 1000;
    const bool is_close =
        steps.power.idle_ns < static_cast<double>(steps.launches * (tracing_ns + queued_gap_ns));
    return {"host", fmt::format("The host sets the pace. Kernels run for {} of a step, but mostly "
                                "while it is still at work, so faster ones would gain little.{}",
                                format_percent(100 * steps.time.kernels_ns / steps.duration_ns),
                                is_close ? " Tracing slows each launch, so without it the kernels "
                                           "may set the pace."
                                         : "")};
  }
  return verdict_of(survey, steps.time, steps.duration_ns, true,
                    {about_step_kernels, about_step_transfers, about_step_launches,
                     about_step_allocation, about_step_host});
}

}  // namespace kanalyze::analysis
