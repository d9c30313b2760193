#include "inject/probes/counters/select/nvtx_ranges.hpp"

#include <pthread.h>

#include <algorithm>
#include <ranges>

#include "base/threads.hpp"

namespace kanalyze::inject {
namespace {

// Kept, because a system call would cost more than all the rest of a push.
thread_local NvtxRanges::Thread own_thread = 0, own_process = 0;

bool matches_from(std::string_view pattern, const std::vector<NvtxRange>& ranges,
                  std::size_t first) {
  // Names may hold '/' and '@' themselves, so take names off the pattern instead of splitting it.
  for (std::size_t i = first; i < ranges.size(); ++i) {
    for (const std::string& name : {ranges[i].name, ranges[i].label()}) {
      if (!pattern.starts_with(name)) continue;
      const std::string_view rest = pattern.substr(name.size());
      if (rest.empty() || rest == "/") return true;
      if (rest.front() == '/' && matches_from(rest.substr(1), ranges, i + 1)) return true;
    }
  }
  return false;
}

}  // namespace

bool nvtx_matches(std::string_view pattern, const std::vector<NvtxRange>& ranges) {
  return matches_from(pattern, ranges, 0);
}

int NvtxRanges::depth(Thread thread, const std::string& domain) const {
  return static_cast<int>(std::ranges::count_if(open_ | std::views::values, [&](const Open& open) {
    return open.thread == thread && open.range.domain == domain;
  }));
}

std::uint64_t NvtxRanges::add(Thread thread, NvtxRange range) {
  const std::uint64_t id = range.opening = ++version_;
  open_[id] = {thread, std::move(range)};
  return id;
}

void NvtxRanges::changed(std::unique_lock<std::mutex>& lock) const {
  if (!watcher_) return;
  lock.unlock();
  watcher_();
}

void NvtxRanges::watch(std::function<void()> watcher) {
  const std::scoped_lock lock(mutex_);
  watcher_ = std::move(watcher);
}

int NvtxRanges::push(Thread thread, NvtxRange range) {
  std::unique_lock lock(mutex_);
  const int level = depth(thread, range.domain);
  add(thread, std::move(range));
  changed(lock);
  return level;
}

int NvtxRanges::pop(Thread thread, const std::string& domain) {
  std::unique_lock lock(mutex_);
  const auto innermost = std::find_if(open_.rbegin(), open_.rend(), [&](const auto& entry) {
    return entry.second.thread == thread && entry.second.range.domain == domain;
  });
  if (innermost == open_.rend()) return -1;
  open_.erase(std::next(innermost).base());
  ++version_;
  const int level = depth(thread, domain);
  changed(lock);
  return level;
}

std::uint64_t NvtxRanges::start(NvtxRange range) {
  std::unique_lock lock(mutex_);
  const std::uint64_t id = add(no_thread, std::move(range));
  changed(lock);
  return id;
}

void NvtxRanges::end(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto found = open_.find(id);
  if (found == open_.end() || found->second.thread != no_thread) return;
  open_.erase(found);
  ++version_;
  changed(lock);
}

std::vector<NvtxRange> NvtxRanges::of_all_threads() {
  const std::scoped_lock lock(mutex_);
  std::vector<NvtxRange> ranges;
  ranges.reserve(open_.size());
  for (const auto& [id, open] : open_) ranges.push_back(open.range);
  return ranges;
}

std::vector<NvtxRange> NvtxRanges::around(Thread thread, Thread main_thread) {
  const std::scoped_lock lock(mutex_);
  const auto is_near = [&](const Open& open) {
    return open.thread == thread || open.thread == main_thread;
  };
  const bool take_all =
      thread != main_thread && std::ranges::none_of(open_ | std::views::values, is_near);
  std::vector<NvtxRange> ranges;
  for (const auto& [id, open] : open_) {
    if (take_all || open.thread == no_thread || is_near(open)) ranges.push_back(open.range);
  }
  return ranges;
}

NvtxRanges& nvtx_ranges() {
  // Never destroyed, since static destructors use NVTX too. A forked child starts afresh: another
  // thread may have held the lock.
  static NvtxRanges* ranges = [] {
    pthread_atfork(nullptr, nullptr, [] {
      ranges = new NvtxRanges;
      own_thread = own_process = 0;
    });
    return new NvtxRanges;
  }();
  return *ranges;
}

NvtxRanges::Thread this_thread() {
  if (own_thread == 0) own_thread = thread_id();
  return own_thread;
}

std::vector<NvtxRange> open_ranges() {
  if (own_process == 0) own_process = getpid();
  return nvtx_ranges().around(this_thread(), own_process);
}

}  // namespace kanalyze::inject
