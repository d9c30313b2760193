#include "analysis/steps/gpu_waits.hpp"

#include <algorithm>
#include <cmath>

namespace kanalyze::analysis {
namespace {

using Task = Schedule::Task;

constexpr std::size_t most_listed = 32;

std::optional<Origin> copy_of(const Origin* origin) {
  return origin != nullptr ? std::optional(*origin) : std::nullopt;
}

/// The longest thing that the host did on its way to a launch: a call, or the code before one.
struct Stay {
  std::int64_t ns = -1;
  const Task* task = nullptr;
  const Task* before = nullptr;
  bool in_call = false;
};

Stay longest_stay(const Schedule& schedule, const Task& work, std::int64_t from_ns) {
  Stay longest;
  std::int64_t to_ns = work.start_ns;
  for (const Task* task = &schedule.tasks[schedule.edges[work.binding].from]; to_ns > from_ns;) {
    const Task& entry = schedule.tasks[schedule.first_tasks[task->request]];
    const Task* before = entry.binding != Schedule::none
                             ? &schedule.tasks[schedule.edges[entry.binding].from]
                             : nullptr;
    const std::int64_t call_ns = to_ns - std::max(entry.start_ns, from_ns);
    if (call_ns > longest.ns) longest = {call_ns, &entry, before, true};
    if (before == nullptr) break;
    to_ns = before->end_ns;
    const std::int64_t code_ns = entry.start_ns - std::max(to_ns, from_ns);
    if (code_ns > longest.ns) longest = {code_ns, &entry, before, false};
    if (before->part == Schedule::Part::work) break;  // The host came back into the region.
    task = before;
  }
  return longest;
}

}  // namespace

void GpuWaits::add(const Excerpt& excerpt, double step_ns) {
  const Schedule& schedule = excerpt.schedule;
  has_steps_ = has_steps_ || excerpt.has_steps;
  const std::vector<bool> counts = excerpt.tasks_of_spans();
  // What came before the first step is start-up.
  const std::int64_t from_ns = std::max<std::int64_t>(1, excerpt.spans.front().start_ns);
  std::vector<std::vector<Gap>> gaps(excerpt.spans.size());
  std::int64_t busy_until_ns = 0;
  for (const int index : schedule.order) {
    const Task& task = schedule.tasks[index];
    if (task.part != Schedule::Part::work) continue;
    if (counts[index] && busy_until_ns >= from_ns && task.start_ns > busy_until_ns &&
        schedule.is_bound_by(task, Schedule::Link::launch)) {
      const auto span = std::ranges::upper_bound(excerpt.spans, std::int64_t{task.request}, {},
                                                 &StepSpan::end_request);
      gaps[span - excerpt.spans.begin()].push_back(
          {&task, busy_until_ns, task.start_ns - busy_until_ns});
    }
    busy_until_ns = std::max(busy_until_ns, task.end_ns);
  }
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const StepSpan& span = excerpt.spans[i];
    std::int64_t excess_ns = 0;
    if (excerpt.has_steps) {
      excess_ns = std::max<std::int64_t>(0, span.duration_ns() - std::llround(step_ns));
      for (Gap& gap : gaps[i])
        gap.counted_ns = std::min(gap.counted_ns, gap.next->start_ns - span.start_ns);
      std::ranges::stable_sort(gaps[i], std::greater(), &Gap::counted_ns);
    }
    for (Gap& gap : gaps[i]) {
      const std::int64_t cut_ns = std::clamp<std::int64_t>(gap.counted_ns, 0, excess_ns);
      excess_ns -= cut_ns;
      gap.counted_ns -= cut_ns;
      if (gap.counted_ns > 0) add_gap(excerpt, gap);
    }
  }
}

void GpuWaits::add_gap(const Excerpt& excerpt, const Gap& gap) {
  const Task& next = *gap.next;
  const Stay stay = longest_stay(excerpt.schedule, next, gap.from_ns);
  if (stay.task == nullptr) return;
  const activity::Event& work = *next.event;
  const Origin* origin = excerpt.origin_of(*stay.task->event);
  if (origin == nullptr) origin = excerpt.origin_of(work);
  const std::string_view call =
      stay.in_call ? std::string_view(excerpt.process.functions[stay.task->event->name]) : "";
  const std::string_view what =
      work.kind == activity::Kind::kernel
          ? labels_.at(excerpt.process.kernels[work.name])
          : activity::direction_names.at(static_cast<std::size_t>(work.direction));
  const Origin* after = stay.in_call ? nullptr : excerpt.origin_of(*stay.before->event);
  const Place place = place_of(origin);

  auto& [wait, longest_ns] = sites_[{call, place, place_of(after), place == Place() ? what : ""}];
  const std::int64_t gap_ns = gap.counted_ns;
  if (excerpt.has_steps) {
    wait.step_count = wait.step_count.value_or(0) + excerpt.mean(1);
    wait.step_ns = wait.step_ns.value_or(0) + excerpt.mean(static_cast<double>(gap_ns));
  } else {
    ++wait.count;
    wait.total_ns += static_cast<double>(gap_ns);
  }
  // A wait in the steps describes the site better than a longer one in the start-up.
  const std::int64_t rank_ns = gap_ns + (excerpt.has_steps ? INT64_MAX / 2 : 0);
  if (rank_ns <= longest_ns) return;
  longest_ns = rank_ns;
  wait.origin = copy_of(origin);
  wait.next = what;
  wait.after = copy_of(after);
  if (stay.in_call) wait.call = call;
}

std::vector<GpuWait> GpuWaits::longest() const {
  std::vector<GpuWait> waits;
  for (const auto& [key, site] : sites_) {
    GpuWait& wait = waits.emplace_back(site.wait);
    if (has_steps_ && !wait.step_ns) wait.step_count = wait.step_ns = 0;
  }
  std::ranges::stable_sort(waits, std::greater(), [](const GpuWait& wait) {
    return std::pair(wait.step_ns.value_or(0), wait.total_ns);
  });
  if (waits.size() > most_listed) waits.resize(most_listed);
  return waits;
}

}  // namespace kanalyze::analysis
