// A part of one process's run that is small enough to hold in memory and replay.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "analysis/steps/schedule.hpp"
#include "analysis/steps/step_finder.hpp"

namespace kanalyze::analysis {

class Excerpt {
 public:
  /// `spans` are its steps, or else the one stretch that it stands for. They count its own
  /// requests. Those around them show what the first waited for and what waited for the last.
  Excerpt(const activity::Process& source, std::vector<Request> requests,
          const Background& background, std::vector<StepSpan> parts, bool of_steps);
  Excerpt(const Excerpt&) = delete;
  Excerpt& operator=(const Excerpt&) = delete;

  /// Calls `visit(index, task)` for the tasks of the spans.
  template <class Visit>
  void for_each_task(const Visit& visit) const {
    for (const StepSpan& span : spans) {
      const int end = schedule.first_tasks[span.end_request];
      for (int i = schedule.first_tasks[span.first_request]; i < end; ++i) {
        visit(i, schedule.tasks[i]);
      }
    }
  }

  [[nodiscard]] std::vector<bool> tasks_of_spans() const;
  /// A sum over the spans, for one of them.
  [[nodiscard]] double mean(double sum) const { return sum / static_cast<double>(spans.size()); }
  [[nodiscard]] double duration_ns() const;
  /// By how much the replay shortens a span.
  [[nodiscard]] double saved_ns(const Replay& replay) const;
  /// The task that ends last among those of its last `requests`, or none.
  [[nodiscard]] int last_task(std::size_t requests) const;
  /// Null when the event has none.
  [[nodiscard]] const Origin* origin_of(const activity::Event& event) const;

 private:
  /// How far the GPU had come at the start and the end of each span.
  [[nodiscard]] std::vector<std::int64_t> progress(const std::vector<std::int64_t>& ends) const;

  std::vector<Request> requests_;

 public:
  const activity::Process& process;
  const Schedule schedule;
  const std::vector<StepSpan> spans;
  const bool has_steps;

 private:
  std::vector<std::int64_t> recorded_;
};

/// Origins that differ only in their ranges or module are one place in the program.
using Place = std::tuple<std::string_view, std::int64_t, std::string_view, bool>;
Place place_of(const Origin* origin);

}  // namespace kanalyze::analysis
