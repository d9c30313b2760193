#include "analysis/steps/step_figures.hpp"

#include <algorithm>
#include <set>

#include "analysis/survey/timeline.hpp"

namespace kanalyze::analysis {
namespace {

using Task = Schedule::Task;

/// The time of a mean step, as the survey divides that of a run.
Timeline timeline_of(const Excerpt& excerpt) {
  struct Interval {
    std::int64_t start_ns, end_ns;
    Use use;
  };
  std::vector<Interval> intervals;
  const auto add = [&](const activity::Event& event, Use use) {
    auto span = std::ranges::upper_bound(excerpt.spans, event.start_ns, {}, &StepSpan::end_ns);
    for (; span != excerpt.spans.end() && span->start_ns < event.end_ns; ++span) {
      intervals.push_back(
          {std::max(event.start_ns, span->start_ns), std::min(event.end_ns, span->end_ns), use});
    }
  };
  for (const Request& request : excerpt.schedule.requests) {
    if (const auto use = use_of_call(request.kind)) add(request.call, *use);
    for (const activity::Event& work : request.work) {
      add(work, work.kind == activity::Kind::kernel ? Use::kernel : Use::gpu_copy);
    }
  }
  // Between two pieces of work that were both queued, the host is not to blame.
  for (const Task& task : excerpt.schedule.tasks) {
    if (!excerpt.schedule.is_bound_by(task, Schedule::Link::queue)) continue;
    const std::int64_t lag_ns = excerpt.schedule.edges[task.binding].lag_ns;
    if (lag_ns > 0) {
      add({.start_ns = task.start_ns - lag_ns, .end_ns = task.start_ns}, Use::launch_call);
    }
  }
  std::ranges::sort(intervals, {}, &Interval::start_ns);
  Timeline timeline;
  for (const auto& [start_ns, end_ns, use] : intervals) timeline.add(use, start_ns, end_ns);
  return timeline;
}

/// The parts of a mean step, made to add up to the median one. It is the idle time that varies.
TimeBreakdown for_median_step(const Excerpt& excerpt, const Timeline& timeline,
                              double duration_ns) {
  const double steps = 1 / excerpt.mean(1);
  TimeBreakdown time = timeline.breakdown(excerpt.duration_ns() * steps);
  const double rest_ns = excerpt.duration_ns() * steps - time.kernels_ns;
  time.kernels_ns =
      rest_ns > 0 ? std::min(excerpt.mean(time.kernels_ns), duration_ns) : duration_ns;
  for (double* part :
       {&time.transfers_ns, &time.launch_overhead_ns, &time.startup_ns, &time.host_ns}) {
    *part = rest_ns > 0 ? *part / rest_ns * (duration_ns - time.kernels_ns) : 0;
  }
  return time;
}

void add_memory_bound(const Survey& survey, StepPower& power) {
  double known_ns = 0, all_ns = 0, bound_ns = 0;
  bool sampled = false;
  for (const SurveyGroup& group : survey.groups) {
    const double ns = group.step_ns.value_or(0);
    all_ns += ns;
    sampled = sampled || group.sampled;
    if (!group.sampled || !group.sampled->verdict.bound) continue;
    known_ns += ns;
    if (group.sampled->verdict.bound == "memory") bound_ns += ns;
  }
  if (known_ns > 0.5 * all_ns) {
    power.memory_bound_ns = bound_ns;
  } else {
    power.unknown["memory_bound_ns"] = sampled ? "The samples tell too few of the kernels apart."
                                               : "It needs sampled counters: add --counters.";
  }
}

}  // namespace

void add_step_figures(const activity::Run& run, const FoundSteps& found, const Excerpt& excerpt,
                      const Grouping& grouping, Survey& survey) {
  const Timeline timeline = timeline_of(excerpt);
  Steps& steps = survey.steps.emplace(
      Steps{.count = found.count,
            .duration_ns = found.duration_ns,
            .launches = found.launches,
            .time = for_median_step(excerpt, timeline, found.duration_ns),
            .low_ns = found.low_ns,
            .high_ns = found.high_ns,
            .total_ns = found.total_ns,
            .before_ns = std::max(0.0, static_cast<double>(found.first.start_ns - run.start_ns)),
            .before_launches = found.first.first_launch,
            .warm_up_steps = found.warm_up_steps,
            .examined = std::ssize(excerpt.spans),
            .pid = excerpt.process.pid,
            .rank = excerpt.process.rank});

  // Of the groups on other processes' GPUs nothing is known.
  std::set<int> devices;
  for (const auto& [ordinal, device] : excerpt.process.devices) devices.insert(device);
  for (SurveyGroup& group : survey.groups) {
    if (devices.contains(group.device))
      group.step_launches = group.step_ns = group.step_critical_ns = 0;
  }
  const std::vector<std::int64_t> critical =
      critical_times(excerpt.schedule, excerpt.last_task(64), 0);
  double critical_ns = 0;
  excerpt.for_each_task([&](int index, const Task& task) {
    if (task.part != Schedule::Part::work) return;
    critical_ns += static_cast<double>(critical[index]);
    if (task.event->kind != activity::Kind::kernel) return;
    SurveyGroup& group = survey.groups[grouping.of(found.process, *task.event)];
    *group.step_launches += 1;
    *group.step_ns += static_cast<double>(task.end_ns - task.start_ns);
    *group.step_critical_ns += static_cast<double>(critical[index]);
  });
  for (SurveyGroup& group : survey.groups) {
    for (Number* sum : {&group.step_launches, &group.step_ns, &group.step_critical_ns}) {
      if (*sum) *sum = excerpt.mean(**sum);
    }
  }

  const double busy_ns = excerpt.mean(timeline.up_to(Use::gpu_copy));
  steps.power.idle_ns = std::max(0.0, found.duration_ns - busy_ns);
  steps.power.slack_ns = std::max(0.0, busy_ns - excerpt.mean(critical_ns));
  add_memory_bound(survey, steps.power);
}

}  // namespace kanalyze::analysis
