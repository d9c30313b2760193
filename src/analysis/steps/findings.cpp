#include "analysis/steps/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace kanalyze::analysis {

/// Tracing slows each launch, and that of a graph many times. No change would win that time.
Replay ProgramCase::replay() const {
  // PyTorch makes further traced calls between its launches. See bench/origins.py.
  constexpr std::int64_t graph_launch_ns = 10'000, pytorch_tracing_ns = 4500;
  const auto without = [](std::int64_t ns, std::int64_t cost_ns) {
    return std::max(ns - cost_ns, ns / 2);
  };
  const Schedule& schedule = excerpt.schedule;
  Replay untraced(schedule);
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    const Schedule::Task& task = schedule.tasks[i];
    const Request& request = schedule.requests[task.request];
    if (request.kind != CallKind::launch) continue;
    if (request.work.size() < 2) {
      if (task.part != Schedule::Part::call) continue;
      untraced.set_duration(i, without(task.end_ns - task.start_ns, tracing_ns));
      if (is_pytorch) {
        untraced.limit_lags(i, Schedule::Link::host,
                            without(schedule.own_code_ns(task), pytorch_tracing_ns));
      }
      continue;
    }
    if (task.part == Schedule::Part::call) {
      untraced.set_duration(i, std::min(graph_launch_ns, task.end_ns - task.start_ns));
    }
    untraced.set_lags(i, Schedule::Link::launch, 0);
    untraced.limit_lags(i, Schedule::Link::inside, 0);
  }
  return untraced;
}

double ProgramCase::saved_ns(const Replay& changed) const {
  return std::max(0.0, excerpt.saved_ns(changed) - excerpt.saved_ns(replay()));
}

std::string ProgramCase::how_often(double sum) const {
  const double mean = excerpt.mean(sum);
  if (mean < 0.67) return fmt::format("once in {} steps", std::llround(1 / mean));
  const std::int64_t times = std::llround(mean);
  return (times == 1   ? "once"
          : times == 2 ? "twice"
                       : counted(times, "time")) +
         (excerpt.has_steps ? " a step" : "");
}

std::string ProgramCase::time(double sum_ns) const {
  return format_duration(excerpt.mean(sum_ns)) + (excerpt.has_steps ? " a step" : "");
}

void Sites::add(const Request& request, double weight) {
  const Origin* origin = excerpt_.origin_of(request.call);
  if (origin == nullptr && !request.work.empty()) origin = excerpt_.origin_of(request.work[0]);
  ++count;
  total += weight;
  Site& site = sites_[place_of(origin)];
  site.weight += weight;
  if (weight > site.largest) site = {&request, origin, site.weight, weight};
}

const Sites::Site& Sites::top() const {
  return std::ranges::max_element(sites_, {}, [](auto& site) { return site.second.weight; })
      ->second;
}

std::optional<Origin> Sites::origin() const {
  return top().origin != nullptr ? std::optional(*top().origin) : std::nullopt;
}

std::string Sites::others() const {
  if (total <= 0 || top().weight > 0.99 * total) return "";
  return fmt::format(" Of the {} places that do so, this one has {}.", sites_.size(),
                     format_percent(100 * top().weight / total));
}

ProgramFindings program_findings(ProgramCase program) {
  // Less is within what steps vary by.
  constexpr double least_share = 0.02;
  program.is_pytorch = std::ranges::any_of(program.survey.kernels, [](const SurveyKernel& kernel) {
    return kernel.kernel.starts_with("at::");
  });
  ProgramFindings findings;
  for (const auto rule :
       {find_launch_bound, find_fusable_chains, find_waits, find_slow_copies, find_allocations}) {
    rule(program, findings);
  }
  // The replay is of mean steps, and the report's step is the median one.
  const double scale = program.excerpt.has_steps
                           ? std::min(1.0, program.duration_ns / program.excerpt.duration_ns())
                           : 1;
  const double untraced_ns =
      program.duration_ns - scale * program.excerpt.saved_ns(program.replay());
  for (ProgramFinding& finding : findings) {
    finding.saved_ns = std::min(*finding.saved_ns * scale, 0.99 * untraced_ns);
    finding.speedup = untraced_ns / (untraced_ns - *finding.saved_ns);
  }
  std::erase_if(findings, [&](const ProgramFinding& finding) {
    return *finding.saved_ns < least_share * program.duration_ns;
  });
  std::ranges::stable_sort(findings, std::greater(), &ProgramFinding::saved_ns);
  return findings;
}

}  // namespace kanalyze::analysis
