#include "analysis/steps/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace kanalyze::analysis {

namespace {

void untrace_launch(const Schedule& schedule, int call, bool is_pytorch, Replay& replay) {
  // PyTorch makes further traced calls between its launches. See bench/origins.py.
  constexpr std::int64_t pytorch_tracing_ns = 4500;
  const auto less = [](std::int64_t ns, std::int64_t cost_ns) {
    return std::max(ns - cost_ns, ns / 2);
  };
  const Schedule::Task& task = schedule.tasks[call];
  replay.set_duration(call, less(task.end_ns - task.start_ns, tracing_ns));
  if (is_pytorch) {
    replay.limit_lags(call, Schedule::Link::host,
                      less(schedule.own_code_ns(task), pytorch_tracing_ns));
  }
}

void untrace_graph(const Schedule& schedule, int index, Replay& replay) {
  constexpr std::int64_t graph_launch_ns = 10'000;
  if (const Schedule::Task& task = schedule.tasks[index]; task.part == Schedule::Part::call) {
    replay.set_duration(index, std::min(graph_launch_ns, task.end_ns - task.start_ns));
  }
  replay.set_lags(index, Schedule::Link::launch, 0);
  replay.limit_lags(index, Schedule::Link::inside, 0);
}

}  // namespace

bool has_pytorch_kernels(const Survey& survey) {
  return std::ranges::any_of(
      survey.kernels, [](const SurveyKernel& kernel) { return kernel.kernel.starts_with("at::"); });
}

Replay without_tracing(const Schedule& schedule, bool is_pytorch) {
  Replay replay(schedule);
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    const Request& request = schedule.requests[schedule.tasks[i].request];
    if (request.kind != CallKind::launch) continue;
    if (request.work.size() > 1) {
      untrace_graph(schedule, i, replay);
    } else if (schedule.tasks[i].part == Schedule::Part::call) {
      untrace_launch(schedule, i, is_pytorch, replay);
    }
  }
  return replay;
}

double ProgramCase::saved_ns(const Replay& changed) const {
  return std::max(0.0, excerpt.saved_ns(changed) - tracing_cost_ns);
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

ProgramFindings program_findings(const ProgramCase& program) {
  // Less is within what steps vary by.
  constexpr double least_share = 0.02;
  ProgramFindings findings;
  for (const auto rule :
       {find_launch_bound, find_fusable_chains, find_waits, find_slow_copies, find_allocations}) {
    rule(program, findings);
  }
  // The replay is of mean steps, and the report's step is the median one.
  const double scale = program.excerpt.has_steps
                           ? std::min(1.0, program.duration_ns / program.excerpt.duration_ns())
                           : 1;
  const double untraced_ns = program.duration_ns - scale * program.tracing_cost_ns;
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
