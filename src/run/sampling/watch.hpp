// Samples whole GPUs with no program of our own.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kanalyze/report.hpp"
#include "launch/signals.hpp"

namespace kanalyze::run {

struct WatchJob {
  std::vector<int> devices;  ///< CUDA's ordinals; empty means all.
  std::optional<double> duration_s;
  double interval_s = 1;
};

/// Gets the figures of each GPU for the last interval. Returning false ends the watch.
using WatchViewer = std::function<bool(const std::vector<Device>&, const std::vector<GpuSampling>&,
                                       double elapsed_s)>;

/// Watches until the time is up or a signal comes. Throws Error when no GPU can be sampled.
Report watch_gpus(const WatchJob& job, launch::Signals& signals, const WatchViewer& show);

}  // namespace kanalyze::run
