// Goes through a run in excerpts: one after another for its totals, and one of its last steps.
#include "analysis/steps/analyze_steps.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "analysis/steps/findings.hpp"
#include "analysis/steps/gpu_waits.hpp"
#include "analysis/steps/step_figures.hpp"
#include "analysis/survey/region_clock.hpp"
#include "analysis/survey/timeline.hpp"
#include "analysis/survey/verdict.hpp"

namespace kanalyze::analysis {
namespace {

using Task = Schedule::Task;
using Curve = std::array<double, 4>;

// In calls and pieces of work. The margin is more than the driver queues.
constexpr std::size_t excerpt_size = 32'000, margin_size = 5000;
constexpr std::size_t most_shortened = 24;

/// The passes of one sort repeat too, and so do the few launches of a small test.
bool is_incidental(const FoundSteps& found) {
  return found.count + found.warm_up_steps < 10 &&
         (found.launches == 1 || found.total_ns < 200'000);
}

/// The last steps that fit an excerpt, without those that something rare has held up.
std::vector<StepSpan> choose_steps(const FoundSteps& found) {
  std::vector<StepSpan> spans;
  // The very last one lacks what follows its last kernel.
  const auto last = found.recent.rbegin() + (found.recent.size() > 1 ? 1 : 0);
  const bool vary = found.high_ns > 2 * found.duration_ns;
  const double longest_ns =
      found.duration_ns + std::max(0.1 * found.duration_ns, 4 * (found.duration_ns - found.low_ns));
  for (auto step = last; step != found.recent.rend(); ++step) {
    const std::int64_t size = last->end_request - step->first_request + last->first_launch +
                              last->launches - step->first_launch;
    if (size > std::int64_t{excerpt_size - 2 * margin_size} && !spans.empty()) break;
    const auto ns = static_cast<double>(step->duration_ns());
    if (ns <= longest_ns || vary) spans.push_back(*step);
  }
  if (spans.empty()) spans.push_back(*last);
  std::ranges::reverse(spans);
  return spans;
}

/// The latest requests of a process.
struct Backlog {
  std::deque<Request> requests;
  std::size_t size = 0;

  void add(Request request) {
    size += request.size();
    requests.push_back(std::move(request));
  }
  void keep(std::size_t most) {
    for (; size > most && requests.size() > 1; requests.pop_front())
      size -= requests.front().size();
  }
};

class Analysis {
 public:
  Analysis(const activity::Run& run, const RegionClock& clock, const Grouping& grouping,
           const std::vector<Board>& boards, Survey& survey)
      : run_(run),
        clock_(clock),
        grouping_(grouping),
        boards_(boards),
        survey_(survey),
        processes_(run.processes.size(), {Background(run.drains)}),
        waits_(labels_),
        heavy_(std::min(survey.kernels.size(), most_shortened)) {
    std::map<std::string_view, std::size_t> indices;
    for (const SurveyKernel& kernel : survey.kernels) {
      indices.emplace(kernel.mangled, indices.size());
      labels_[kernel.mangled] = kernel.label;
    }
    for (SurveyGroup& group : survey.groups) {
      group.critical_ns = 0;
      kernel_of_group_.push_back(indices.at(group.mangled));
    }
    found_ = find_steps(run);
    // A region is short on purpose, and --top --kill stops after a few steps.
    if (found_ && run.region.empty() && is_incidental(*found_)) found_.reset();
    if (found_) spans_ = choose_steps(*found_);
  }

  void add(std::size_t index, Request& request) {
    ProcessState& process = processes_[index];
    process.background.add(request);
    if (found_ && index == found_->process) add_to_steps(request);
    if (!request.has_call() && request.work.empty()) return;
    process.backlog.add(std::move(request));
    if (process.backlog.size >= excerpt_size && process.backlog.requests.size() > process.old)
      go_through(index, false);
  }

  void finish() {
    for (std::size_t i = 0; i < processes_.size(); ++i) go_through(i, true);
    add_totals();
    if (found_) {
      add_steps();
    } else {
      survey_.unknown["steps"] = "No sequence of launches repeats for much of the run.";
    }
    survey_.gpu_waits = waits_.longest();
    if (survey_.steps) survey_.steps->verdict = step_verdict(survey_);
  }

 private:
  struct ProcessState {
    Background background;
    Backlog backlog;
    std::size_t old = 0;  ///< The requests of the backlog that the last excerpt had too.
    std::int64_t first_ns = 0, reached_ns = 0;
  };
  struct HeavyKernel {
    Curve saved_ns{};
    double critical_ns = 0;  ///< In the excerpts that were replayed.
  };

  [[nodiscard]] int group_of(std::size_t process, const Task& task) const {
    const bool is_kernel = task.event->kind == activity::Kind::kernel;
    return is_kernel && task.part == Schedule::Part::work ? grouping_.of(process, *task.event) : -1;
  }

  void add_to_steps(const Request& request) {
    const std::int64_t number = seen_++;
    if (number >= spans_.back().end_request) {
      if (after_steps_ >= margin_size) return;
      after_steps_ += request.size();
    }
    if (!request.has_call() && request.work.empty()) {
      step_requests_.add({});  // It keeps the numbers of the others.
    } else {
      step_requests_.add(request);
    }
    if (number < spans_.front().first_request) step_requests_.keep(margin_size);
    first_step_request_ = number + 1 - std::ssize(step_requests_.requests);
  }

  void go_through(std::size_t index, bool is_last) {
    ProcessState& process = processes_[index];
    Backlog& backlog = process.backlog;
    if (backlog.requests.size() == process.old) return;
    const StepSpan span{.first_request = static_cast<std::int64_t>(process.old),
                        .end_request = std::ssize(backlog.requests)};
    const Excerpt excerpt(run_.processes[index], {backlog.requests.begin(), backlog.requests.end()},
                          process.background, {span}, false);
    backlog.keep(is_last ? 0 : margin_size);
    process.old = backlog.requests.size();
    const int last = excerpt.last_task(is_last ? SIZE_MAX : 64);
    if (last == Schedule::none) return;

    const auto critical = critical_times(excerpt.schedule, last, process.reached_ns);
    if (process.first_ns == 0) process.first_ns = excerpt.schedule.tasks[0].start_ns;
    process.reached_ns = std::max(process.reached_ns, excerpt.schedule.tasks[last].end_ns);
    // Replays cost most, so a long run has them in ever fewer of its excerpts.
    ++excerpts_;
    const bool replays = excerpts_ <= 8 || std::has_single_bit(excerpts_);
    double kernel_ns = 0;
    for (int i = 0; i < std::ssize(critical); ++i) {
      const Task& task = excerpt.schedule.tasks[i];
      const int group = group_of(index, task);
      if (group < 0) continue;
      const auto ns = static_cast<double>(critical[i]);
      *survey_.groups[group].critical_ns += ns;
      kernel_ns += static_cast<double>(task.end_ns - task.start_ns);
      const std::size_t kernel = kernel_of_group_[group];
      if (replays && kernel < heavy_.size()) heavy_[kernel].critical_ns += ns;
    }
    waits_.add(excerpt);
    if (!replays) return;
    const std::vector<Curve> curves = shorten(index, excerpt);
    for (std::size_t kernel = 0; kernel < heavy_.size(); ++kernel) {
      Curve& sum = heavy_[kernel].saved_ns;
      std::ranges::transform(sum, curves[kernel], sum.begin(), std::plus());
    }
    if (!found_ && kernel_ns >= most_kernel_ns_) add_findings(index, excerpt, survey_.wall_ns);
    most_kernel_ns_ = std::max(most_kernel_ns_, kernel_ns);
  }

  [[nodiscard]] std::vector<Curve> shorten(std::size_t process, const Excerpt& excerpt) const {
    const auto& tasks = excerpt.schedule.tasks;
    std::vector<std::vector<int>> launches(heavy_.size());
    for (int i = 0; i < std::ssize(tasks); ++i) {
      const int group = group_of(process, tasks[i]);
      if (group < 0 || kernel_of_group_[group] >= heavy_.size()) continue;
      launches[kernel_of_group_[group]].push_back(i);
    }
    std::vector<Curve> curves(heavy_.size());
    for (std::size_t kernel = 0; kernel < heavy_.size(); ++kernel) {
      if (launches[kernel].empty()) continue;
      Replay replay(excerpt.schedule);
      for (int quarters = 1; quarters <= 4; ++quarters) {
        for (const int i : launches[kernel]) {
          replay.set_duration(i, (tasks[i].end_ns - tasks[i].start_ns) * (4 - quarters) / 4);
        }
        curves[kernel][quarters - 1] = excerpt.saved_ns(replay);
      }
    }
    return curves;
  }

  /// Processes that run side by side share the run's time.
  [[nodiscard]] double share_of_a_process() const {
    std::vector<std::pair<std::int64_t, std::int64_t>> lives;
    double sum_ns = 0;
    for (const ProcessState& process : processes_) {
      lives.emplace_back(process.first_ns, process.reached_ns);
      sum_ns += static_cast<double>(process.reached_ns - process.first_ns);
    }
    std::ranges::sort(lives);
    Coverage any;
    for (const auto& [from_ns, to_ns] : lives) any.add(from_ns, to_ns);
    return sum_ns > 0 ? any.total_ns() / sum_ns : 1;
  }

  void add_totals() {
    const double share = share_of_a_process();
    for (SurveyKernel& kernel : survey_.kernels) kernel.critical_ns = 0;
    for (std::size_t i = 0; i < survey_.groups.size(); ++i) {
      *survey_.kernels[kernel_of_group_[i]].critical_ns += *survey_.groups[i].critical_ns *= share;
    }
    for (std::size_t i = 0; i < heavy_.size(); ++i) {
      SurveyKernel& kernel = survey_.kernels[i];
      Curve& run_ns = kernel.shortening.emplace().run_ns;
      for (std::size_t point = 0; point < run_ns.size(); ++point) {
        const double part =
            heavy_[i].critical_ns > 0 ? heavy_[i].saved_ns[point] / heavy_[i].critical_ns : 1;
        // No change saves more than its part of the critical path.
        run_ns[point] = *kernel.critical_ns * std::min(part, static_cast<double>(point + 1) / 4);
      }
    }
  }

  void add_steps() {
    for (StepSpan& span : spans_) {
      span.first_request -= first_step_request_;
      span.end_request -= first_step_request_;
    }
    const std::size_t index = found_->process;
    auto& requests = step_requests_.requests;
    const Excerpt excerpt(
        run_.processes[index],
        {std::move_iterator(requests.begin()), std::move_iterator(requests.end())},
        processes_[index].background, spans_, true);
    requests.clear();
    add_step_figures(run_, *found_, excerpt, grouping_, survey_);
    waits_.add(excerpt, found_->duration_ns);
    const std::vector<Curve> curves = shorten(index, excerpt);
    for (std::size_t i = 0; i < curves.size(); ++i)
      survey_.kernels[i].shortening->step_ns = curves[i];
    add_findings(index, excerpt, found_->duration_ns);
    add_step_energy(survey_.steps->power, *found_,
                    clock_.when(found_->first.start_ns - run_.start_ns),
                    clock_.when(found_->recent.back().end_ns - run_.start_ns), boards_of(excerpt));
  }

  [[nodiscard]] std::vector<const Board*> boards_of(const Excerpt& excerpt) const {
    static const Board unread;
    std::set<std::size_t> devices;
    excerpt.for_each_task([&](int, const Task& task) {
      if (task.event->on_gpu()) devices.insert(excerpt.process.devices.at(task.event->device));
    });
    std::vector<const Board*> boards;
    boards.reserve(devices.size());
    for (const std::size_t i : devices)
      boards.push_back(i < boards_.size() ? &boards_[i] : &unread);
    return boards;
  }

  void add_findings(std::size_t process, const Excerpt& excerpt, double duration_ns) {
    const auto boards = boards_of(excerpt);
    survey_.findings = program_findings({excerpt, survey_, grouping_, process, duration_ns,
                                         boards.empty() ? Number() : boards[0]->pcie_bytes_per_s});
  }

  const activity::Run& run_;
  const RegionClock& clock_;
  const Grouping& grouping_;
  const std::vector<Board>& boards_;
  Survey& survey_;
  std::vector<ProcessState> processes_;
  Labels labels_;
  std::vector<std::size_t> kernel_of_group_;
  GpuWaits waits_;
  std::vector<HeavyKernel> heavy_;  ///< The first of the survey's kernels.
  std::size_t excerpts_ = 0;
  double most_kernel_ns_ = 0;

  std::optional<FoundSteps> found_;
  std::vector<StepSpan> spans_;
  Backlog step_requests_;
  std::int64_t seen_ = 0, first_step_request_ = 0;
  std::size_t after_steps_ = 0;
};

}  // namespace

void analyze_steps(const activity::Run& run, const Grouping& grouping,
                   const std::vector<Board>& boards, Survey& survey) {
  const RegionClock clock(run);
  activity::Run closed_up = run;
  if (!run.region.empty()) {
    // The time between the parts of a region is cut out. Kernels keep their durations and groups.
    closed_up.for_each_event = [&](const activity::Run::Visitor& visit) {
      run.for_each_event([&](std::size_t process, activity::Event event) {
        const std::int64_t duration_ns = duration_of(event);
        event.start_ns = run.start_ns + clock(event.start_ns);
        event.end_ns =
            event.on_gpu() ? event.start_ns + duration_ns : run.start_ns + clock(event.end_ns);
        visit(process, event);
      });
    };
    for (auto& drain : closed_up.drains) {
      for (std::int64_t& time_ns : drain) time_ns = run.start_ns + clock(time_ns);
    }
  }
  Analysis analysis(closed_up, clock, grouping, boards, survey);
  for_each_request(closed_up,
                   [&](std::size_t process, Request& next) { analysis.add(process, next); });
  analysis.finish();
}

}  // namespace kanalyze::analysis
