// Walks through a schedule: back along its critical path, or forward with other times.
#include <algorithm>

#include "analysis/steps/schedule.hpp"

namespace kanalyze::analysis {

std::vector<std::int64_t> critical_times(const Schedule& schedule, int last, std::int64_t from_ns) {
  std::vector<std::int64_t> times(schedule.tasks.size());
  std::int64_t now_ns = INT64_MAX;
  for (int index = last; index != Schedule::none && now_ns > from_ns;) {
    const Schedule::Task& task = schedule.tasks[index];
    times[index] =
        std::max<std::int64_t>(0, std::min(task.end_ns, now_ns) - std::max(task.start_ns, from_ns));
    now_ns = std::min(now_ns, task.start_ns);
    index = task.binding != Schedule::none ? schedule.edges[task.binding].from : Schedule::none;
  }
  return times;
}

Replay::Replay(const Schedule& schedule) : schedule_(schedule) {
  durations_.reserve(schedule.tasks.size());
  lags_.reserve(schedule.edges.size());
  for (const auto& task : schedule.tasks) durations_.push_back(task.end_ns - task.start_ns);
  for (const auto& edge : schedule.edges) {
    lags_.push_back(edge.from != Schedule::none ? edge.lag_ns : no_edge);
  }
}

void Replay::limit_lags(int task, Schedule::Link link, std::int64_t ns) {
  for (int i = schedule_.tasks[task].first_edge; i < schedule_.tasks[task].end_edge; ++i) {
    if (schedule_.edges[i].link == link) lags_[i] = std::min(lags_[i], ns);
  }
}

void Replay::set_lags(int task, Schedule::Link link, std::int64_t ns) {
  for (int i = schedule_.tasks[task].first_edge; i < schedule_.tasks[task].end_edge; ++i) {
    if (schedule_.edges[i].link == link && lags_[i] != no_edge) lags_[i] = ns;
  }
}

std::vector<std::int64_t> Replay::ends() const {
  std::vector<std::int64_t> ends(schedule_.tasks.size());
  for (const int index : schedule_.order) {
    const Schedule::Task& task = schedule_.tasks[index];
    std::int64_t start_ns = no_edge;
    for (int i = task.first_edge; i < task.end_edge; ++i) {
      if (lags_[i] == no_edge) continue;
      const int from = schedule_.edges[i].from;
      // An overlap with a task cannot outlast that task.
      const bool on_gpu =
          task.part == Schedule::Part::work && schedule_.tasks[from].part == Schedule::Part::work;
      const Schedule::Task& cause = schedule_.tasks[from];
      const bool shrank = durations_[from] < cause.end_ns - cause.start_ns;
      const std::int64_t lag_ns =
          on_gpu && shrank ? std::max(lags_[i], -durations_[from]) : lags_[i];
      start_ns = std::max(start_ns, ends[from] + lag_ns);
    }
    ends[index] = (start_ns != no_edge ? start_ns : task.start_ns) + durations_[index];
  }
  return ends;
}

}  // namespace kanalyze::analysis
