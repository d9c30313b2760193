#include "analysis/steps/requests.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

namespace kanalyze::analysis {
namespace {

using activity::Event;
using activity::Kind;

// A call is held until its work has run. The driver lets the host get about 1,000 launches a
// stream ahead of the GPU.
constexpr std::size_t most_held = 24'000;
constexpr std::int64_t short_call_ns = 20'000;
// So many queries in a row, each this soon after the last, are a way to wait.
constexpr int polls_of_a_wait = 4;
constexpr std::int64_t poll_gap_ns = 2'000'000;

class Joiner {
 public:
  Joiner(const activity::Process& process, std::function<void(Request&)> emit)
      : emit_(std::move(emit)) {
    for (const std::string& name : process.functions) {
      functions_.push_back({classify_call(name), name.ends_with("Query")});
    }
  }

  void add(const Event& event) {
    if (event.kind == Kind::call) add_call(event);
    if (event.kind == Kind::order) add_order(event);
    if (event.on_gpu()) {
      slot_of(event.correlation).work.push_back(event);
      ++held_;
    }
    release(event.kind == Kind::finish ? 0 : most_held);
  }

  void release(std::size_t keep) {
    while (held_ > keep) {
      Request& request = queue_.front();
      held_ -= request.size();
      if (request.has_call() || !request.work.empty()) emit_(request);
      queue_.pop_front();
      ++first_;
      for (; !keys_.empty() && keys_.front().second < first_; keys_.pop_front()) {
        const auto entry = slots_.find(keys_.front().first);
        if (entry != slots_.end() && entry->second < first_) slots_.erase(entry);
      }
    }
  }

 private:
  struct Function {
    CallKind kind;
    bool is_query;
  };
  struct Thread {
    std::int64_t end_ns = 0, slot = -1;
    int polls = 0;
  };

  Request* held(std::int64_t slot) { return slot >= first_ ? &queue_[slot - first_] : nullptr; }

  Request* find(std::uint32_t correlation) {
    const auto entry = slots_.find(correlation);
    return entry != slots_.end() ? held(entry->second) : nullptr;
  }

  std::int64_t append() {
    queue_.emplace_back();
    ++held_;
    return first_ + std::ssize(queue_) - 1;
  }

  void name(std::uint32_t correlation, std::int64_t slot) {
    if (correlation == 0) return;
    slots_[correlation] = slot;
    keys_.emplace_back(correlation, slot);
  }

  /// The GPU's clock is a little off, so a record can come before its call.
  Request& slot_of(std::uint32_t correlation) {
    if (Request* known = find(correlation)) return *known;
    name(correlation, append());
    return queue_.back();
  }

  void add_order(const Event& event) {
    Request order{.order = static_cast<Order>(event.name),
                  .stream = event.lane,
                  .event = static_cast<std::uint32_t>(event.amount)};
    if (order.order == Order::default_stream || order.order == Order::blocking_stream) {
      emit_(order);
    } else {
      take_over(order, slot_of(event.correlation));
    }
  }

  static void take_over(Request& from, Request& into) {
    if (from.order != Order::none) {
      into.order = from.order;
      into.stream = from.stream;
      into.event = from.event;
    }
    into.work.insert(into.work.end(), from.work.begin(), from.work.end());
    from.work.clear();
  }

  void add_call(const Event& call) {
    const Function function = functions_[call.name];
    Thread& thread = threads_[call.lane];
    const bool is_inner = call.start_ns < thread.end_ns;
    const bool polls_on = function.is_query && thread.polls > 0 && held(thread.slot) != nullptr &&
                          call.start_ns - thread.end_ns < poll_gap_ns;
    if (!is_inner) thread.end_ns = call.end_ns;
    if (is_inner) {
      if (held(thread.slot) == nullptr) return;
      if (Event& outer = held(thread.slot)->call; outer.origin == 0) outer.origin = call.origin;
    } else if (polls_on) {
      Request& loop = *held(thread.slot);
      loop.call.end_ns = call.end_ns;
      thread.polls = std::min(thread.polls + 1, polls_of_a_wait);
      if (thread.polls == polls_of_a_wait) loop.kind = CallKind::synchronize;
    } else if (function.kind == CallKind::other && !function.is_query &&
               duration_of(call) < short_call_ns) {
      return;
    } else {
      thread.slot = append();
      thread.polls = function.is_query ? 1 : 0;
      queue_.back().call = call;
      queue_.back().kind = function.kind;
    }
    Request* early = find(call.correlation);
    if (early != nullptr && !early->has_call()) take_over(*early, *held(thread.slot));
    if (!polls_on) name(call.correlation, thread.slot);  // A loop of queries may never end.
  }

  std::function<void(Request&)> emit_;
  std::vector<Function> functions_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  std::deque<Request> queue_;
  std::int64_t first_ = 0;  ///< The slot of the queue's front. Slots count all requests.
  std::size_t held_ = 0;
  std::unordered_map<std::uint32_t, std::int64_t> slots_;  ///< By correlation.
  std::deque<std::pair<std::uint32_t, std::int64_t>> keys_;
};

}  // namespace

void for_each_request(const activity::Run& run,
                      const std::function<void(std::size_t, Request&)>& visit) {
  std::deque<Joiner> joiners;
  for (std::size_t index = 0; index < run.processes.size(); ++index) {
    joiners.emplace_back(run.processes[index],
                         [&visit, index](Request& request) { visit(index, request); });
  }
  run.for_each_event([&](std::size_t process, const Event& event) { joiners[process].add(event); });
  for (Joiner& joiner : joiners) joiner.release(0);
}

}  // namespace kanalyze::analysis
