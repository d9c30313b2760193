#include "analysis/steps/excerpt.hpp"

#include <algorithm>

namespace kanalyze::analysis {

Excerpt::Excerpt(const activity::Process& source, std::vector<Request> requests,
                 const Background& background, std::vector<StepSpan> parts, bool of_steps)
    : requests_(std::move(requests)),
      process(source),
      schedule(schedule_of(requests_, background)),
      spans(std::move(parts)),
      has_steps(of_steps),
      recorded_(progress(Replay(schedule).ends())) {}

std::vector<bool> Excerpt::tasks_of_spans() const {
  std::vector<bool> inside(schedule.tasks.size());
  for_each_task([&](int index, const Schedule::Task&) { inside[index] = true; });
  return inside;
}

double Excerpt::duration_ns() const {
  double total_ns = 0;
  for (const StepSpan& span : spans) total_ns += static_cast<double>(span.duration_ns());
  return mean(total_ns);
}

std::vector<std::int64_t> Excerpt::progress(const std::vector<std::int64_t>& ends) const {
  std::vector<std::int64_t> marks;
  std::int64_t reached_ns = 0;
  int next = 0;
  for (const StepSpan& span : spans) {
    for (const std::int64_t request : {span.first_request, span.end_request}) {
      for (; next < schedule.first_tasks[request]; ++next) {
        const Schedule::Task& task = schedule.tasks[next];
        const bool counts = has_steps ? task.event->kind == activity::Kind::kernel
                                      : task.part != Schedule::Part::call;
        if (counts) reached_ns = std::max(reached_ns, ends[next]);
      }
      marks.push_back(reached_ns);
    }
  }
  return marks;
}

double Excerpt::saved_ns(const Replay& replay) const {
  const std::vector<std::int64_t> replayed = progress(replay.ends());
  const auto lead_ns = [&](std::size_t mark) { return recorded_[mark] - replayed[mark]; };
  // In the first steps the GPU still lives on the launches that the host had queued.
  const std::size_t first = spans.size() / 2;
  std::int64_t total_ns = 0;
  for (std::size_t i = first; i < spans.size(); ++i)
    total_ns += lead_ns(2 * i + 1) - lead_ns(2 * i);
  return std::max(0.0, static_cast<double>(total_ns) / static_cast<double>(spans.size() - first));
}

int Excerpt::last_task(std::size_t requests) const {
  int last = Schedule::none;
  const int first = schedule.first_tasks[requests_.size() - std::min(requests, requests_.size())];
  for (int i = static_cast<int>(schedule.tasks.size()) - 1; i >= 0; --i) {
    if (i < first && last != Schedule::none) break;
    const Schedule::Task& task = schedule.tasks[i];
    if (task.part == Schedule::Part::call) continue;
    if (last == Schedule::none || task.end_ns > schedule.tasks[last].end_ns) last = i;
  }
  return last;
}

const Origin* Excerpt::origin_of(const activity::Event& event) const {
  const bool known = event.origin > 0 && event.origin <= process.origins.size();
  return known ? &process.origins[event.origin - 1] : nullptr;
}

Place place_of(const Origin* origin) {
  if (origin == nullptr) return {};
  if (origin->file) return {*origin->file, origin->line.value_or(0), "", origin->backward};
  return {"", 0, origin->operator_ ? std::string_view(*origin->operator_) : "", origin->backward};
}

}  // namespace kanalyze::analysis
