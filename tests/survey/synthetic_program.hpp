// A synthetic CUDA program: it writes down the events that a simple host and GPU would produce.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "analysis/steps/analyze_steps.hpp"
#include "analysis/steps/early_starts.hpp"
#include "analysis/survey/summarize.hpp"
#include "model/order.hpp"

namespace kanalyze::test {

inline Survey survey_with_steps(const activity::Run& recorded, const analysis::Board& board = {}) {
  const activity::Run run = analysis::without_early_starts(recorded);
  Survey survey = analysis::summarize(run);
  const analysis::Grouping grouping(run, survey);
  analysis::analyze_steps(run, grouping, {board}, survey);
  return survey;
}

/// Times are in microseconds.
class SyntheticProgram {
 public:
  std::uint32_t thread = 1;
  int line = 0;  ///< The origin of the calls that follow.
  int grid = 1, block = 128;

  void host(double us) { now_ns_ += ns(us); }

  void launch(const std::string& kernel, double us, std::uint32_t stream = 7) {
    constexpr std::size_t queue_places = 1024;
    const std::int64_t start_ns = now_ns_;
    if (ends_.size() >= queue_places) now_ns_ = std::max(now_ns_, *(ends_.end() - queue_places));
    host(3);
    call("cudaLaunchKernel", start_ns);
    process_.shapes.push_back({{grid, 1, 1}, {block, 1, 1}});
    const auto known = std::ranges::find(process_.shapes, process_.shapes.back());
    const auto shape = static_cast<std::uint32_t>(known - process_.shapes.begin() + 1);
    if (shape < process_.shapes.size()) process_.shapes.pop_back();
    work({.name = index(process_.kernels, kernel), .lane = stream, .shape = shape}, us);
  }

  /// Moves the start of the last launch back, as for a dependent launch that then waits.
  void start_early(double us) { events_.back().start_ns -= ns(us); }

  /// cudaMemcpy, which returns when it is done.
  void copy(activity::Direction direction, std::int64_t bytes, double us, bool pageable) {
    const std::int64_t start_ns = now_ns_;
    ++correlation_;
    host(3);
    work({activity::Kind::copy, direction, pageable, 0, 0, 7, 0, 0, 0, bytes}, us);
    now_ns_ = streams_[7] + ns(3);
    --correlation_;
    call("cudaMemcpy", start_ns);
  }

  void synchronize() {
    const std::int64_t start_ns = now_ns_;
    now_ns_ = std::max(now_ns_ + ns(2), idle_ns() + ns(3));
    call("cudaDeviceSynchronize", start_ns, Order::host_awaits_all);
  }

  /// Makes `waiter` wait for what `stream` has now, through an event.
  void order(std::uint32_t stream, std::uint32_t waiter) {
    host(1);
    call("cudaEventRecord", now_ns_ - ns(1), Order::event_recorded, stream);
    host(1);
    call("cudaStreamWaitEvent", now_ns_ - ns(1), Order::stream_awaits_event, waiter);
    streams_[waiter] = std::max(streams_[waiter], streams_[stream]);
  }

  /// Time that lies outside the region. The region's work ends first.
  void pause(double us) {
    if (idle_ns() > now_ns_) drains_.push_back({now_ns_, idle_ns()});
    now_ns_ = std::max(now_ns_, idle_ns());
    region_.back()[1] = now_ns_;
    host(us);
    region_.push_back({now_ns_, 0});
  }

  void allocate(double us) {
    host(us);
    call("cudaMalloc", now_ns_ - ns(us));
  }

  [[nodiscard]] Survey survey(const analysis::Board& board = {}) const {
    activity::Run run{first_ns, std::max(now_ns_, idle_ns()), {{}}, {process_}};
    if (region_.size() > 1) {
      run.region = region_;
      run.drains = drains_;
      run.region.back()[1] = run.end_ns;
    }
    std::vector<activity::Event> events = events_;
    std::ranges::stable_sort(events, {}, &activity::Event::start_ns);
    run.for_each_event = [&](const activity::Run::Visitor& visit) {
      for (const activity::Event& event : events) visit(0, event);
    };
    return survey_with_steps(run, board);
  }

 private:
  static constexpr std::int64_t first_ns = 1'000'000;

  static std::int64_t ns(double us) { return static_cast<std::int64_t>(us * 1000); }

  static std::uint32_t index(std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    return static_cast<std::uint32_t>(std::ranges::find(names, name) - names.begin());
  }

  [[nodiscard]] std::int64_t idle_ns() const {
    std::int64_t last_ns = 0;
    for (const auto& [stream, end_ns] : streams_) last_ns = std::max(last_ns, end_ns);
    return last_ns;
  }

  void call(const char* function, std::int64_t start_ns, Order what = Order::none,
            std::uint32_t stream = 0) {
    while (std::ssize(process_.origins) < line) {
      process_.origins.push_back({.file = "app.cu", .line = std::ssize(process_.origins) + 1});
    }
    events_.push_back({.kind = activity::Kind::call,
                       .name = index(process_.functions, function),
                       .lane = thread,
                       .correlation = ++correlation_,
                       .start_ns = start_ns,
                       .end_ns = now_ns_,
                       .origin = static_cast<std::uint32_t>(line)});
    if (what == Order::none) return;
    events_.push_back({.kind = activity::Kind::order,
                       .name = static_cast<std::uint32_t>(what),
                       .lane = stream,
                       .correlation = correlation_,
                       .start_ns = start_ns - 1,
                       .end_ns = start_ns - 1});
  }

  void work(activity::Event event, double us) {
    event.correlation = correlation_;
    event.origin = line;
    event.start_ns = std::max(now_ns_ + ns(3), streams_[event.lane] + ns(1));
    event.end_ns = streams_[event.lane] = event.start_ns + ns(us);
    ends_.push_back(event.end_ns);
    events_.push_back(event);
  }

  activity::Process process_{.devices = {{0, 0}}, .finished = true};
  std::vector<activity::Event> events_;
  std::map<std::uint32_t, std::int64_t> streams_;
  std::vector<std::int64_t> ends_;
  std::vector<std::array<std::int64_t, 2>> region_ = {{first_ns, 0}}, drains_;
  std::int64_t now_ns_ = first_ns;
  std::uint32_t correlation_ = 0;
};

}  // namespace kanalyze::test
