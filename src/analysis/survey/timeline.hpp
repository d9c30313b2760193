// Clocks for a sweep through overlapping events in time order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "analysis/survey/calls.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

/// The length of a union of intervals, which are added in the order of their starts.
class Coverage {
 public:
  void add(std::int64_t start_ns, std::int64_t end_ns) {
    twice_ns_ += extend(twice_end_ns_, start_ns, std::min(end_ns, end_ns_));
    total_ns_ += extend(end_ns_, start_ns, end_ns);
  }

  [[nodiscard]] double total_ns() const { return static_cast<double>(total_ns_); }
  /// The time that two or more intervals cover.
  [[nodiscard]] double twice_ns() const { return static_cast<double>(twice_ns_); }
  /// The covered time before a moment that is no earlier than the last start.
  [[nodiscard]] double before(std::int64_t time_ns) const {
    return static_cast<double>(total_ns_ - std::max<std::int64_t>(0, end_ns_ - time_ns));
  }

 private:
  static std::int64_t extend(std::int64_t& reach_ns, std::int64_t start_ns, std::int64_t end_ns) {
    const std::int64_t added = std::max<std::int64_t>(0, end_ns - std::max(start_ns, reach_ns));
    if (added > 0) reach_ns = end_ns;
    return added;
  }

  std::int64_t total_ns_ = 0, end_ns_ = 0, twice_ns_ = 0, twice_end_ns_ = 0;
};

/// What a moment is spent on. Where several apply, the first one has it.
enum class Use : std::uint8_t { kernel, gpu_copy, startup, copy_call, launch_call };

inline std::optional<Use> use_of_call(CallKind kind) {
  switch (kind) {
    case CallKind::release:
    case CallKind::setup:
      return Use::startup;
    case CallKind::blocking_copy:
    case CallKind::async_copy:
      return Use::copy_call;
    case CallKind::launch:
    case CallKind::synchronize:
      return Use::launch_call;
    case CallKind::other:
      break;
  }
  return std::nullopt;
}

/// Shares out wall time among its uses.
class Timeline {
 public:
  void add(Use use, std::int64_t start_ns, std::int64_t end_ns) {
    for (auto level = static_cast<std::size_t>(use); level < levels_.size(); ++level) {
      levels_[level].add(start_ns, end_ns);
    }
  }

  /// The time of `use` and of all that rank above it.
  [[nodiscard]] double up_to(Use use) const {
    return levels_[static_cast<std::size_t>(use)].total_ns();
  }

  [[nodiscard]] TimeBreakdown breakdown(double wall_ns) const {
    const double startup_ns = up_to(Use::startup) - up_to(Use::gpu_copy);
    return {.kernels_ns = up_to(Use::kernel),
            .transfers_ns = up_to(Use::copy_call) - startup_ns - up_to(Use::kernel),
            .launch_overhead_ns = up_to(Use::launch_call) - up_to(Use::copy_call),
            .startup_ns = startup_ns,
            .host_ns = wall_ns - up_to(Use::launch_call)};
  }

 private:
  std::array<Coverage, 5> levels_;
};

}  // namespace kanalyze::analysis
