#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>

namespace kanalyze::inject {

/// Guesses, at little cost a launch, when a program has settled into a loop. The launcher decides
/// whether that is a step. A program has not settled while it launches new kernels or holds more
/// allocations than ever, as it does while it loads, tunes or runs its layers for the first time.
class Repetition {
 public:
  void waited() { ++waits_; }
  void allocated(int change, std::int64_t time_ns);
  /// Whether to ask before this launch. Each time it says so, it waits twice as long for the next.
  bool launches(std::uintptr_t kernel, std::int64_t time_ns);
  /// The same for a launch outside the user's region, which may be over for good.
  bool stays_outside(std::int64_t time_ns);

 private:
  /// A kernel that follows a certain other, or a wait. One that comes once in a step marks its
  /// rounds.
  struct Anchor {
    std::int64_t launch = 0, waits = 0, gap = 0;
    std::int64_t rounds = 0, since_ns = 0, last_ns = 0;  ///< Of equal length, each with a wait.
  };
  void unsettle(std::int64_t time_ns);

  std::unordered_set<std::uintptr_t> kernels_;
  std::unordered_map<std::uint64_t, Anchor> anchors_;
  std::uintptr_t last_kernel_ = 0;
  std::int64_t launches_ = 0, waits_ = 0, waits_at_launch_ = 0;
  std::int64_t allocations_ = 0, most_allocations_ = 0;
  std::int64_t settled_launch_ = 0, settled_ns_ = 0, last_launch_ns_ = 0, outside_patience_ = 1;
  std::int64_t rounds_patience_ = 1, time_patience_ = 1;
  bool has_rounds_ = false;
};

}  // namespace kanalyze::inject
