// One launch's time on another GPU. docs/projection.md explains the model.
#pragma once

#include <optional>
#include <string_view>

#include "analysis/readings.hpp"
#include "kanalyze/projection.hpp"

namespace kanalyze::analysis {

struct LaunchEstimate {
  double duration_ns = 0;
  std::string_view bound;
  std::optional<std::string_view> secondary;
};

/// A type of tensor arithmetic that the launch used and the GPU lacks.
std::optional<std::string_view> missing_tensor_type(const Launch& launch, const GpuModel& gpu);

/// Nothing when the launch lacks its duration or its SM, L2 or DRAM percentage.
/// `counters` has loaded the launch's counters.
std::optional<LaunchEstimate> estimate_launch(const Launch& launch, const Readings& counters,
                                              const GpuModel& from, const GpuModel& to);

}  // namespace kanalyze::analysis
