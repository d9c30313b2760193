// What waited for what in a part of one process's run, and what would follow if times changed.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <vector>

#include "analysis/steps/requests.hpp"

namespace kanalyze::analysis {

/// What a part of a process's run does not show by itself.
class Background {
 public:
  using Drains = std::span<const std::array<std::int64_t, 2>>;

  /// The run's drains must outlive it.
  explicit Background(Drains drains) : drains_(drains) {}

  /// Takes each request of the process.
  void add(const Request& request);
  /// Whether one is a default stream, and the other a blocking stream of its context.
  [[nodiscard]] bool tied(std::uint32_t stream, std::uint32_t other) const;
  /// The host's time for a launch that does not wait for a place in the queue.
  [[nodiscard]] std::int64_t launch_ns() const;
  /// Those that end after `from_ns`, and by `to_ns`.
  [[nodiscard]] Drains drains(std::int64_t from_ns, std::int64_t to_ns) const;

 private:
  struct Stream {
    std::uint32_t context;
    bool is_default;
  };
  Drains drains_;
  std::map<std::uint32_t, Stream> streams_;
  std::vector<std::int64_t> first_launches_ns_;
};

struct Schedule {
  static constexpr int none = -1;

  enum class Part : std::uint8_t {
    call,  ///< The host's own work in a call.
    wake,  ///< The return of a call that can wait for the GPU.
    work,
  };
  enum class Link : std::uint8_t {
    host,    ///< The program's own code runs between two calls.
    inside,  ///< From a call to its wake.
    launch,
    queue,  ///< The order of a stream, an event or a graph.
    busy,   ///< The GPU had no room until other work ended.
    wait,   ///< From work to a wake.
  };
  /// A task starts `lag_ns` after the end of `from`, or later if another edge says so.
  struct Edge {
    int from = none;
    Link link = Link::host;
    std::int64_t lag_ns = 0;
  };
  struct Task {
    Part part = Part::call;
    int request = 0;
    std::int64_t start_ns = 0, end_ns = 0;
    const activity::Event* event = nullptr;  ///< The call, or the work.
    int first_edge = 0, end_edge = 0;
    int binding = none;  ///< The edge that decided its start.
  };

  std::span<const Request> requests;
  std::vector<Task> tasks;  ///< By request.
  std::vector<Edge> edges;
  std::vector<int> first_tasks;  ///< Of each request, and then the number of tasks.
  std::vector<int> order;        ///< The tasks, each after all that it depends on.
  std::int64_t usual_launch_ns = 0, usual_queue_ns = 0, usual_wait_ns = 0;  ///< Median lags.

  [[nodiscard]] std::span<const Edge> edges_of(const Task& task) const {
    return std::span(edges).subspan(task.first_edge, task.end_edge - task.first_edge);
  }
  /// The time of the program's own code before a call.
  [[nodiscard]] std::int64_t own_code_ns(const Task& call) const {
    std::int64_t ns = 0;
    for (const Edge& edge : edges_of(call)) ns = std::max(ns, edge.lag_ns);
    return ns;
  }
  [[nodiscard]] bool is_bound_by(const Task& task, Link link) const {
    return task.binding != none && edges[task.binding].link == link;
  }
};

/// The requests must outlive the result.
Schedule schedule_of(std::span<const Request> requests, const Background& background);

/// The last step of `schedule_of`: gives the edges their lags, so that a replay with no change
/// gives the recorded times. `by_end` lists the tasks of work by their ends.
void settle_lags(Schedule& schedule, const std::vector<int>& by_end);

/// For each task, its time on the path that leads to the end of the task `last`, after `from_ns`.
std::vector<std::int64_t> critical_times(const Schedule& schedule, int last, std::int64_t from_ns);

/// A schedule with some of its times changed.
class Replay {
 public:
  explicit Replay(const Schedule& schedule);

  void set_duration(int task, std::int64_t ns) { durations_[task] = ns; }
  /// Shortens the lags of the task's edges of one kind to at most `ns`.
  void limit_lags(int task, Schedule::Link link, std::int64_t ns);
  void set_lags(int task, Schedule::Link link, std::int64_t ns);
  void cut(int task, Schedule::Link link) { set_lags(task, link, no_edge); }

  /// When each task ends.
  [[nodiscard]] std::vector<std::int64_t> ends() const;

 private:
  static constexpr std::int64_t no_edge = std::numeric_limits<std::int64_t>::min() / 2;

  const Schedule& schedule_;
  std::vector<std::int64_t> durations_, lags_;
};

}  // namespace kanalyze::analysis
