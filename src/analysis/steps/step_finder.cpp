#include "analysis/steps/step_finder.hpp"

#include <algorithm>
#include <random>

#include "analysis/steps/loops.hpp"
#include "analysis/steps/quantile.hpp"

namespace kanalyze::analysis {
namespace {

constexpr std::size_t most_kept = 4096;

/// Cuts the launches at a loop's anchor, and keeps the pieces that resemble its rounds.
class StepCutter {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): one journal must give one result.
  StepCutter(const activity::Process& process, const Loop& loop)
      : sequence_(process), loop_(loop) {}

  void add(const Request& request) {
    const auto keys = sequence_.keys_of(request);
    if (keys && std::ranges::count(*keys, loop_.anchor) > 0) {
      const bool follows_step = close(true);
      const std::int64_t call_ns = (request.has_call() ? request.call : request.work[0]).start_ns;
      open_ = {.call_ns = call_ns,
               .start_ns = follows_step ? reached_ns_ : std::max(reached_ns_, call_ns),
               .first_launch = sequence_.total().launches,
               .first_request = requests_};
      at_open_ = sequence_.total();
      if (request.work[0].start_ns + duration_of(request.work[0]) / 2 < reached_ns_) ++overlapping_;
    }
    ++requests_;
    sequence_.add(request, keys);
    if (!keys) return;
    for (const activity::Event& work : request.work) {
      if (work.kind == activity::Kind::kernel) reached_ns_ = std::max(reached_ns_, work.end_ns);
    }
    if (open_ && !beginning_ &&
        sequence_.total().launches - at_open_.launches >= loop_.round.launches &&
        loop_.round.resembles(sequence_.total() - at_open_)) {
      beginning_ = so_far();
    }
  }

  std::optional<FoundSteps> finish() {
    close(false);
    if (count_ < 3) return std::nullopt;
    FoundSteps steps{.warm_up_steps = warm_up_steps(), .recent = std::move(recent_)};
    steps.count = count_ - steps.warm_up_steps;
    steps.first = first_[steps.warm_up_steps];
    const auto is_warm_up = [&](const StepSpan& step) {
      return step.first_launch < steps.first.first_launch;
    };
    std::erase_if(steps.recent, is_warm_up);
    std::erase_if(sample_, is_warm_up);
    steps.total_ns = static_cast<double>(total_ns_ - before_ns(steps.warm_up_steps));
    steps.launches = quantile(sampled([](const StepSpan& step) { return step.launches; }), 0.5);
    const auto durations = sampled(&StepSpan::duration_ns);
    steps.duration_ns = static_cast<double>(quantile(durations, 0.5));
    steps.low_ns = static_cast<double>(quantile(durations, 0.1));
    steps.high_ns = static_cast<double>(quantile(durations, 0.9));
    // Steps that run side by side on several streams end in bunches.
    if (4 * overlapping_ > count_ || steps.duration_ns == 0) {
      steps.duration_ns = steps.total_ns / static_cast<double>(steps.count);
    }
    const StepSpan& last = steps.recent.back();
    steps.reaches_end =
        sequence_.total().launches - last.first_launch - last.launches <= 2 * steps.launches;
    return steps.duration_ns > 0 ? std::optional(std::move(steps)) : std::nullopt;
  }

 private:
  [[nodiscard]] StepSpan so_far() const {
    StepSpan step = *open_;
    step.end_ns = std::max(reached_ns_, step.start_ns);
    step.launches = sequence_.total().launches - step.first_launch;
    step.end_request = requests_;
    return step;
  }

  /// Says whether all since the last anchor was one step. If not, its beginning may have been.
  bool close(bool at_anchor) {
    const bool whole = open_ && at_anchor && loop_.round.resembles(sequence_.total() - at_open_);
    if (whole || beginning_) keep(whole ? so_far() : *beginning_);
    beginning_.reset();
    return whole;
  }

  void keep(const StepSpan& step) {
    ++count_;
    total_ns_ += step.duration_ns();
    if (first_.size() < most_kept) first_.push_back(step);
    recent_.push_back(step);
    if (recent_.size() > most_kept) recent_.pop_front();
    // A reservoir, since a fixed stride could fall in with a period of the program.
    if (sample_.size() < most_kept) {
      sample_.push_back(step);
    } else if (const std::uint64_t place = random_() % count_; place < most_kept) {
      sample_[place] = step;
    }
  }

  template <class Figure>
  [[nodiscard]] std::vector<std::int64_t> sampled(Figure figure) const {
    std::vector<std::int64_t> values;
    values.reserve(sample_.size());
    for (const StepSpan& step : sample_) values.push_back(std::invoke(figure, step));
    return values;
  }

  [[nodiscard]] std::int64_t before_ns(std::int64_t index) const {
    std::int64_t total_ns = 0;
    for (std::int64_t i = 0; i < index; ++i) total_ns += first_[i].duration_ns();
    return total_ns;
  }

  /// Up to the last slow step among the first few, and the slow ones that follow it.
  [[nodiscard]] std::int64_t warm_up_steps() const {
    const std::int64_t usual_ns = quantile(sampled(&StepSpan::duration_ns), 0.5);
    const auto is_slow = [&](std::int64_t i) { return 2 * first_[i].duration_ns() > 3 * usual_ns; };
    std::int64_t steps = std::clamp<std::int64_t>(count_ / 4, 1, 5);
    while (steps > 0 && !is_slow(steps - 1)) --steps;
    while (steps > 0 && steps < std::ssize(first_) / 2 && is_slow(steps)) ++steps;
    return steps;
  }

  LaunchSequence sequence_;
  Loop loop_;
  std::int64_t requests_ = 0, reached_ns_ = 0;
  std::optional<StepSpan> open_, beginning_;
  Mix at_open_;

  std::int64_t count_ = 0, total_ns_ = 0, overlapping_ = 0;
  std::vector<StepSpan> first_, sample_;
  std::deque<StepSpan> recent_;
  std::mt19937_64 random_;
};

}  // namespace

std::optional<FoundSteps> find_steps(const activity::Run& run) {
  if (run.processes.empty()) return std::nullopt;
  std::vector<LoopFinder> finders(run.processes.begin(), run.processes.end());
  for_each_request(run, [&](std::size_t process, Request& next) { finders[process].add(next); });
  const auto busiest = std::ranges::max_element(finders, {}, &LoopFinder::weight_ns);
  const auto chosen = static_cast<std::size_t>(busiest - finders.begin());
  const std::optional<Loop> loop = busiest->step();
  if (!loop) return std::nullopt;
  finders.clear();

  StepCutter cutter(run.processes[chosen], *loop);
  for_each_request(run, [&](std::size_t process, Request& next) {
    if (process == chosen) cutter.add(next);
  });
  std::optional<FoundSteps> steps = cutter.finish();
  if (steps) steps->process = chosen;
  return steps;
}

}  // namespace kanalyze::analysis
