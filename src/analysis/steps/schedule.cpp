// Draws the edges of a schedule from the order of the calls.
#include "analysis/steps/schedule.hpp"

#include <algorithm>
#include <unordered_map>

#include "analysis/steps/quantile.hpp"
#include "analysis/survey/calls.hpp"

namespace kanalyze::analysis {
namespace {

using activity::Direction;
using activity::Event;
using Link = Schedule::Link;
using Part = Schedule::Part;
using Tasks = std::vector<int>;
constexpr int none = Schedule::none;

// How far the GPU's clock may be from the host's.
constexpr std::int64_t skew_ns = 100'000;
// The driver's queue holds about 1,000 launches. A call that finds it full waits for a place.
constexpr int full_queue = 500;
// A call that was held up, and returned this soon after some work ended, waited for it.
constexpr std::int64_t soon_ns = 30'000;
// How long a thread may take to wake another.
constexpr std::int64_t wake_up_ns = 200'000;
// A copy from pageable memory up to this size returns at once (CUDA's programming guide).
constexpr std::int64_t staged_bytes = 64 << 10;
// Of the work that a stream has been told to wait for, only the last to end can matter.
constexpr std::size_t most_awaited = 16;

class Builder {
 public:
  Builder(std::span<const Request> requests, const Background& background)
      : background_(background) {
    schedule_.requests = requests;
    for (const Request& request : requests) {
      for (const Event& work : request.work) ends_.emplace_back(work.end_ns, ends_.size());
    }
    std::ranges::sort(ends_);
    schedule_.tasks.reserve(requests.size() + ends_.size() + requests.size() / 4);
  }

  Schedule build() && {
    for (const Request& request : schedule_.requests) {
      schedule_.first_tasks.push_back(static_cast<int>(schedule_.tasks.size()));
      add(request);
    }
    schedule_.first_tasks.push_back(static_cast<int>(schedule_.tasks.size()));
    Tasks by_end;
    by_end.reserve(ends_.size());
    for (const auto& [end_ns, index] : ends_) by_end.push_back(work_[index]);
    settle_lags(schedule_, by_end);
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] const Schedule::Task& task(int index) const { return schedule_.tasks[index]; }

  [[nodiscard]] std::ptrdiff_t ended_by(std::int64_t time_ns) const {
    return std::ranges::upper_bound(ends_, time_ns, {}, [](auto& end) { return end.first; }) -
           ends_.begin();
  }

  /// Among the work that has been asked for so far.
  [[nodiscard]] int last_ended(std::int64_t time_ns) const {
    const std::ptrdiff_t count = ended_by(time_ns);
    for (std::ptrdiff_t i = count - 1; i >= std::max<std::ptrdiff_t>(0, count - 64); --i) {
      if (ends_[i].second < work_.size()) return work_[ends_[i].second];
    }
    return none;
  }

  int start_task(Part part, const Event& event, std::int64_t start_ns, std::int64_t end_ns) {
    const auto edges = static_cast<int>(schedule_.edges.size());
    schedule_.tasks.push_back({part, static_cast<int>(schedule_.first_tasks.size()) - 1, start_ns,
                               end_ns, &event, edges, edges});
    return static_cast<int>(schedule_.tasks.size()) - 1;
  }

  /// To the newest task. A record that was lost must not make an edge that the times rule out.
  void link(int from, Link link, std::int64_t lag_ns = 0) {
    Schedule::Task& to = schedule_.tasks.back();
    const bool must_have_ended = link == Link::queue || (link == Link::wait && from < own_tasks_);
    if (from == none || (must_have_ended && task(from).end_ns > to.start_ns + skew_ns)) return;
    schedule_.edges.push_back({from, link, lag_ns});
    ++to.end_edge;
  }

  /// What the next thing in a stream has to wait for.
  [[nodiscard]] Tasks frontier(std::uint32_t stream) const {
    Tasks tasks;
    for (const auto& [other, tail] : tails_) {
      if (other == stream || background_.tied(stream, other)) {
        tasks.insert(tasks.end(), tail.begin(), tail.end());
      }
    }
    keep_last(tasks);
    return tasks;
  }

  void keep_last(Tasks& tasks) const {
    std::ranges::sort(tasks, std::greater(), [&](int i) { return std::pair(task(i).end_ns, i); });
    tasks.erase(std::ranges::unique(tasks).begin(), tasks.end());
    if (tasks.size() > most_awaited) tasks.resize(most_awaited);
  }

  void add(const Request& request) {
    own_tasks_ = static_cast<int>(schedule_.tasks.size());
    if (!request.has_call()) return add_work(request, none);
    const Event& call = request.call;
    Tasks awaited = awaited_by(request);
    const bool for_own_copy = waits_for_own_copy(request);
    const bool waits = for_own_copy || request.makes_host_wait() || !awaited.empty();
    const std::int64_t own_ns = request.kind == CallKind::synchronize
                                    ? 0
                                    : launch_ns_ + 250 * (std::ssize(request.work) - 1);
    int last = start_task(Part::call, call, call.start_ns,
                          waits ? std::min(call.end_ns, call.start_ns + own_ns) : call.end_ns);
    link_host(call);
    if (for_own_copy) {
      add_work(request, last);
      awaited = {work_.back()};
    }
    if (waits) last = add_wake(request, last, awaited);
    if (!for_own_copy) add_work(request, last);
    threads_[call.lane] = last;
    if (!request.work.empty() || request.makes_host_wait()) driver_ = last;
    if (request.makes_host_wait()) last_wakes_[wakes_++ % last_wakes_.size()] = last;

    if (request.order == Order::event_recorded) events_[request.event] = frontier(request.stream);
    if (request.order == Order::stream_awaits_event && events_.contains(request.event)) {
      Tasks& tail = tails_[request.stream];
      std::ranges::copy(events_[request.event], std::back_inserter(tail));
      keep_last(tail);
    }
  }

  /// Threads wait for each other unseen, as PyTorch's main thread does for its backward thread. A
  /// thread is taken to have waited for another one if it was silent while that one drove the GPU,
  /// or if it went on soon after that one's wait had ended.
  void link_host(const Event& call) {
    const auto known = threads_.find(call.lane);
    const int own = known != threads_.end() ? known->second : none;
    const std::int64_t silent_from_ns = own != none ? task(own).end_ns : 0;
    const auto came_before = [&](int other) {
      return other != none && task(other).event->lane != call.lane &&
             task(other).end_ns <= call.start_ns;
    };
    int other =
        came_before(driver_) && task(driver_).event->start_ns >= silent_from_ns ? driver_ : none;
    for (const int wake : last_wakes_) {
      if (!came_before(wake) || (other != none && task(other).end_ns >= task(wake).end_ns))
        continue;
      const std::int64_t since_ns = call.start_ns - task(wake).end_ns;
      if (since_ns < wake_up_ns && 2 * since_ns < call.start_ns - silent_from_ns) other = wake;
    }
    follow(other != none ? other : own, call);
    if (other != none) link(own, Link::host);
  }

  /// The program's own code runs from the task to the call. While the host is outside the region,
  /// as when --top holds it, time passes only because the GPU is still at work.
  void follow(int before, const Event& call) {
    if (before == none) return;
    const std::int64_t from_ns = task(before).end_ns;
    std::int64_t own_ns = call.start_ns - from_ns;
    const Background::Drains drains = background_.drains(from_ns, call.start_ns);
    if (const int last = drains.empty() ? none : last_ended(drains.back()[1]);
        last != none && task(last).end_ns > std::max(from_ns, drains.back()[0])) {
      link(last, Link::host, call.start_ns - task(last).end_ns);
      for (const auto& [start_ns, end_ns] : drains) own_ns -= end_ns - std::max(start_ns, from_ns);
    }
    link(before, Link::host, own_ns);
  }

  static bool waits_for_own_copy(const Request& request) {
    if (request.work.empty() || request.kind == CallKind::launch) return false;
    const Event& copy = request.work.back();
    if (copy.direction == Direction::memset || copy.direction == Direction::device_to_device ||
        copy.direction == Direction::peer_to_peer) {
      return false;
    }
    if (!copy.pageable) return request.kind == CallKind::blocking_copy;
    return copy.direction != Direction::host_to_device ||
           (copy.amount > staged_bytes && copy.start_ns < request.call.end_ns);
  }

  [[nodiscard]] Tasks awaited_by(const Request& request) const {
    const Event& call = request.call;
    const bool synchronizes = request.kind == CallKind::synchronize;
    if (synchronizes && request.order == Order::host_awaits_stream) return frontier(request.stream);
    if (synchronizes && request.order == Order::host_awaits_event) {
      if (const auto mark = events_.find(request.event); mark != events_.end()) return mark->second;
    }
    // A small copy from pageable memory waits for its stream, though not for itself.
    if (request.kind == CallKind::blocking_copy && request.makes_host_wait() &&
        !request.work.empty()) {
      return frontier(request.work[0].lane);
    }
    if (request.kind == CallKind::release || request.order == Order::host_awaits_all) {
      Tasks all;
      for (const auto& [stream, tail] : tails_) {
        for (const int i : tail) {
          if (task(i).end_ns <= call.end_ns + skew_ns) all.push_back(i);
        }
      }
      keep_last(all);
      return all;
    }
    // What is left has only the times to go by.
    const bool queues = request.kind == CallKind::launch || request.kind == CallKind::async_copy;
    if (!synchronizes && !queues && duration_of(call) < held_up_ns) return {};
    const int ended = last_ended(call.end_ns);
    if (ended == none) return {};
    const bool finds_queue_full = queues && std::ssize(work_) - ended_by(call.end_ns) >= full_queue;
    const bool was_held =
        duration_of(call) >= held_up_ns && call.end_ns - task(ended).end_ns < soon_ns;
    return synchronizes || finds_queue_full || was_held ? Tasks{ended} : Tasks();
  }

  int add_wake(const Request& request, int entry, const Tasks& awaited) {
    std::int64_t start_ns = request.call.end_ns;
    if (request.kind == CallKind::release) {  // It first waits, and then does its work.
      const std::int64_t idle_ns = std::max(task(entry).end_ns, task(awaited[0]).end_ns);
      start_ns = std::min(start_ns, idle_ns);
    }
    const int wake = start_task(Part::wake, request.call, start_ns, request.call.end_ns);
    link(entry, Link::inside);
    for (const int from : awaited) link(from, Link::wait);
    return wake;
  }

  /// The records do not have a graph's edges. Each branch has a stream of its own, so a node
  /// follows the one before it there. One that starts while none runs follows all branches.
  void add_work(const Request& request, int launch) {
    std::map<std::uint32_t, int> branches;
    int last_to_end = none;
    for (const Event& work : request.work) {
      const int added = start_task(Part::work, work, work.start_ns, work.end_ns);
      work_.push_back(added);
      const bool joins = last_to_end != none && task(last_to_end).end_ns <= work.start_ns;
      int forked_from = none;
      for (const auto& [lane, last] : branches) {
        if (joins || lane == work.lane) link(last, Link::queue);
        if (task(last).end_ns <= work.start_ns) forked_from = last;
      }
      if (!branches.contains(work.lane)) {
        if (!joins) link(forked_from, Link::queue);
        if (forked_from == none) link(launch, Link::launch);
        for (const int from : frontier(work.lane)) link(from, Link::queue);
      }
      schedule_.edges.push_back({none, Link::busy});  // For `settle_lags` to fill.
      ++schedule_.tasks.back().end_edge;
      branches[work.lane] = added;
      if (last_to_end == none || work.end_ns >= task(last_to_end).end_ns) last_to_end = added;
    }
    Tasks last_tasks;
    for (const auto& [lane, last] : branches) last_tasks.push_back(last);
    keep_last(last_tasks);
    for (const auto& [lane, last] : branches) tails_[lane] = last_tasks;
    if (tails_.size() > most_streams) forget_oldest_stream();
  }

  /// Programs that make a stream for each task would otherwise take quadratic time.
  void forget_oldest_stream() {
    tails_.erase(std::ranges::min_element(tails_, {}, [&](const auto& stream) {
      return stream.second.empty() ? 0 : task(stream.second[0]).end_ns;
    }));
  }

  static constexpr std::size_t most_streams = 128;

  const Background& background_;
  Schedule schedule_;
  std::vector<std::pair<std::int64_t, std::size_t>> ends_;  ///< With the index into `work_`.
  Tasks work_;
  const std::int64_t launch_ns_ = background_.launch_ns();
  int own_tasks_ = 0;  ///< The first task of the present request.
  int driver_ = none;  ///< The last call that launched something or waited.
  std::array<int, 4> last_wakes_ = {none, none, none, none};
  std::size_t wakes_ = 0;
  std::unordered_map<std::uint32_t, int> threads_;
  std::map<std::uint32_t, Tasks> tails_;
  std::unordered_map<std::uint32_t, Tasks> events_;
};

}  // namespace

void Background::add(const Request& request) {
  constexpr std::size_t most_blocking = 4096;
  if (request.kind == CallKind::launch && request.work.size() == 1 &&
      std::ssize(first_launches_ns_) < full_queue) {
    first_launches_ns_.push_back(duration_of(request.call));
  }
  const bool is_default = request.order == Order::default_stream;
  if (!is_default && request.order != Order::blocking_stream) return;
  streams_[request.stream] = {request.event, is_default};
  if (streams_.size() <= most_blocking) return;
  const auto oldest =
      std::ranges::find_if(streams_, [](const auto& stream) { return !stream.second.is_default; });
  if (oldest != streams_.end()) streams_.erase(oldest);
}

std::int64_t Background::launch_ns() const {
  // Many of the first launches also load their kernel.
  return std::min<std::int64_t>(quantile(first_launches_ns_, 0.25, 4000), 10'000);
}

Background::Drains Background::drains(std::int64_t from_ns, std::int64_t to_ns) const {
  const auto after = [&](std::int64_t time_ns) {
    return std::ranges::upper_bound(drains_, time_ns, {}, [](auto& drain) { return drain[1]; });
  };
  return {after(from_ns), after(std::max(from_ns, to_ns))};
}

bool Background::tied(std::uint32_t stream, std::uint32_t other) const {
  const auto a = streams_.find(stream), b = streams_.find(other);
  return a != streams_.end() && b != streams_.end() && a->second.context == b->second.context &&
         a->second.is_default != b->second.is_default;
}

Schedule schedule_of(std::span<const Request> requests, const Background& background) {
  return Builder(requests, background).build();
}

}  // namespace kanalyze::analysis
