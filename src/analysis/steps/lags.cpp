// Decides which of a task's edges held it up, and how long each of the others would have.
#include <algorithm>
#include <numeric>

#include "analysis/steps/quantile.hpp"
#include "analysis/steps/schedule.hpp"

namespace kanalyze::analysis {
namespace {

using Edge = Schedule::Edge;
using Link = Schedule::Link;
using Task = Schedule::Task;

// Where a part of a run does not show them: about what an H100 takes.
constexpr std::int64_t launch_ns = 3000, queue_ns = 1500, wait_ns = 3000, idle_wait_ns = 2000;
// Well above all of those.
constexpr std::int64_t clear_ns = 10'000;

std::int64_t gap_of(const Schedule& schedule, const Task& task, const Edge& edge) {
  return task.start_ns - schedule.tasks[edge.from].end_ns;
}

/// From the tasks that one edge clearly held up. This also takes in any offset between the clocks.
void learn_usual_lags(Schedule& schedule) {
  std::map<Link, std::vector<std::int64_t>> gaps;
  for (const Task& task : schedule.tasks) {
    if (task.part == Schedule::Part::call) continue;
    const Edge* last = nullptr;
    std::int64_t least_ns = INT64_MAX, second_ns = INT64_MAX;
    for (const Edge& edge : schedule.edges_of(task)) {
      if (edge.from == Schedule::none) continue;
      const std::int64_t gap_ns = gap_of(schedule, task, edge);
      second_ns = std::min(second_ns, std::max(least_ns, gap_ns));
      if (gap_ns < least_ns) last = &edge;
      least_ns = std::min(least_ns, gap_ns);
    }
    const bool is_simple = schedule.requests[task.request].work.size() <= 1;
    if (last != nullptr && second_ns != INT64_MAX && second_ns - least_ns > clear_ns && is_simple &&
        std::abs(least_ns) < 3 * clear_ns) {
      gaps[last->link].push_back(least_ns);
    }
  }
  schedule.usual_launch_ns = quantile(gaps[Link::launch], 0.5, launch_ns);
  schedule.usual_queue_ns = quantile(gaps[Link::queue], 0.5, queue_ns);
  schedule.usual_wait_ns = quantile(gaps[Link::wait], 0.5, wait_ns);
}

std::int64_t usual_lag(const Schedule& schedule, const Edge& edge) {
  switch (edge.link) {
    case Link::host:
      return edge.lag_ns;
    case Link::inside:
      // A call that waits in any case takes some time even when the GPU is idle.
      return schedule.requests[schedule.tasks[edge.from].request].makes_host_wait() ? idle_wait_ns
                                                                                    : 0;
    case Link::launch:
      return schedule.usual_launch_ns;
    case Link::queue:
    case Link::busy:
      return schedule.usual_queue_ns;
    case Link::wait:
      break;
  }
  return schedule.usual_wait_ns;
}

/// Returns how much later than usual the task started.
std::int64_t bind(Schedule& schedule, Task& task) {
  std::int64_t least_ns = INT64_MAX;
  int back_to_back = Schedule::none;
  for (int i = task.first_edge; i < task.end_edge; ++i) {
    Edge& edge = schedule.edges[i];
    if (edge.from == Schedule::none) continue;
    const std::int64_t gap_ns = gap_of(schedule, task, edge), usual_ns = usual_lag(schedule, edge);
    edge.lag_ns = std::min(gap_ns, usual_ns);
    if (gap_ns - usual_ns < least_ns) task.binding = i;
    least_ns = std::min(least_ns, gap_ns - usual_ns);
    // A long call, such as a graph's, may still be under way when its work could start.
    if (edge.link == Link::queue && gap_ns <= usual_ns + usual_ns / 4) back_to_back = i;
  }
  if (back_to_back != Schedule::none && schedule.is_bound_by(task, Link::launch))
    task.binding = back_to_back;
  return task.binding != Schedule::none ? least_ns : 0;
}

/// Work that starts late for no known reason waited for room: for the SMs, a copy engine, or an
/// event that was not traced. It started as the work in its way ended, or began to drain.
int work_in_the_way(const Schedule& schedule, int index, std::int64_t late_ns,
                    const std::vector<int>& by_end, const std::vector<std::int64_t>& ranks) {
  const Task& task = schedule.tasks[index];
  const auto end_of = [&](int i) { return schedule.tasks[i].end_ns; };
  auto next = std::ranges::lower_bound(by_end, task.start_ns - clear_ns, {}, end_of);
  int best = Schedule::none;
  for (int tries = 0; tries < 32 && next != by_end.end(); ++tries, ++next) {
    const Task& other = schedule.tasks[*next];
    const std::int64_t overlap_ns = other.end_ns - task.start_ns;
    if (overlap_ns > late_ns) break;
    const bool could_block = other.event->device == task.event->device &&
                             (overlap_ns <= 0 || other.event->kind == task.event->kind);
    if (ranks[*next] >= ranks[index] || !could_block) continue;
    if (best == Schedule::none || std::abs(overlap_ns) < std::abs(end_of(best) - task.start_ns))
      best = *next;
  }
  return best;
}

}  // namespace

void settle_lags(Schedule& schedule, const std::vector<int>& by_end) {
  learn_usual_lags(schedule);
  // Start times, raised where the clocks' offset would put a task before its cause.
  std::vector<std::int64_t> ranks;
  ranks.reserve(schedule.tasks.size());
  for (const Task& task : schedule.tasks) {
    std::int64_t rank = task.start_ns;
    for (const Edge& edge : schedule.edges_of(task)) {
      if (edge.from != Schedule::none) rank = std::max(rank, ranks[edge.from] + 1);
    }
    ranks.push_back(rank);
  }
  schedule.order.resize(ranks.size());
  std::iota(schedule.order.begin(), schedule.order.end(), 0);
  std::ranges::sort(schedule.order, {}, [&](int i) { return ranks[i]; });

  for (const int index : schedule.order) {
    Task& task = schedule.tasks[index];
    const std::int64_t late_ns = bind(schedule, task);
    if (task.part == Schedule::Part::work && late_ns > clear_ns) {
      if (const int other = work_in_the_way(schedule, index, late_ns, by_end, ranks);
          other != Schedule::none) {
        task.binding = task.end_edge - 1;
        schedule.edges[task.binding].from = other;
      }
    }
    if (task.binding == Schedule::none) continue;
    schedule.edges[task.binding].lag_ns = gap_of(schedule, task, schedule.edges[task.binding]);
  }
}

}  // namespace kanalyze::analysis
