#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

namespace kanalyze::inject {

struct NvtxRange {
  std::string domain;  ///< Empty for the default domain.
  std::string name;
  std::uint64_t opening = 0;  ///< The version that it began. Comparisons leave this out.

  bool operator==(const NvtxRange& other) const {
    return name == other.name && domain == other.domain;
  }
  auto operator<=>(const NvtxRange& other) const {
    return std::tie(name, domain) <=> std::tie(other.name, other.domain);
  }
  [[nodiscard]] std::string label() const { return domain.empty() ? name : domain + "@" + name; }
};

/// Whether open `ranges`, outermost first, satisfy `[domain@]name[/inner...][/]`.
bool nvtx_matches(std::string_view pattern, const std::vector<NvtxRange>& ranges);

/// The NVTX ranges that are open in a process. Safe to use from any thread.
class NvtxRanges {
 public:
  using Thread = std::int64_t;

  /// These return the range's depth in its domain, as NVTX does; -1 when there is none to pop.
  int push(Thread thread, NvtxRange range);
  int pop(Thread thread, const std::string& domain);
  std::uint64_t start(NvtxRange range);
  void end(std::uint64_t id);

  /// The ranges that apply to a launch from `thread`, oldest first: started ranges and its own
  /// pushed ones, and those of the thread that it works for. That is the main thread or, when
  /// neither has any, every other. So a framework's backward thread is covered, while worker
  /// threads do not get each other's ranges.
  std::vector<NvtxRange> around(Thread thread, Thread main_thread);
  std::vector<NvtxRange> of_all_threads();

  /// Grows with each change.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// Has `watcher` called after each change, on the thread that made it. Call this only once.
  void watch(std::function<void()> watcher);

 private:
  static constexpr Thread no_thread = -1;
  struct Open {
    Thread thread = no_thread;
    NvtxRange range;
  };
  int depth(Thread thread, const std::string& domain) const;
  std::uint64_t add(Thread thread, NvtxRange range);
  void changed(std::unique_lock<std::mutex>& lock) const;

  std::mutex mutex_;
  std::map<std::uint64_t, Open> open_;
  std::atomic<std::uint64_t> version_ = 0;
  std::function<void()> watcher_;
};

/// The process's own.
NvtxRanges& nvtx_ranges();
NvtxRanges::Thread this_thread();
/// The ranges that apply to a call from this thread.
std::vector<NvtxRange> open_ranges();

}  // namespace kanalyze::inject
