// Estimates of what a measured run would take on another GPU.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze {

/// What a projection knows of a GPU.
struct GpuModel {
  std::string name, compute_capability;
  double sm_count = 0, max_threads_per_sm = 0, sm_clock_hz = 0, dram_bytes_per_s = 0, l2_bytes = 0;
  Number host_link_bytes_per_s;
  Number fp64, fp32, tensor, tensor_fp64;  ///< FLOP per cycle per SM.
  KANALYZE_FIELDS(name, compute_capability, sm_count, max_threads_per_sm, sm_clock_hz,
                  dram_bytes_per_s, l2_bytes, host_link_bytes_per_s, fp64, fp32, tensor,
                  tensor_fp64)
};

struct ProjectedKernel {
  std::string kernel, mangled, label;
  /// Of all launches in the survey, or without one of those that were measured.
  std::int64_t launches = 0;
  Number measured_ns;
  Number estimated_ns, estimated_speedup, estimated_saved_ns;
  /// On the target: "fp64", "fp32", "tensor", "sm", "l1", "l2", "dram" or "latency".
  std::optional<std::string> bound, secondary;
  std::optional<std::string> unknown;  ///< Why there is no estimate.
  KANALYZE_FIELDS(kernel, mangled, label, launches, measured_ns, estimated_ns, estimated_speedup,
                  estimated_saved_ns, bound, secondary, unknown)
};

struct ProjectedRun {
  TimeBreakdown measured, estimated;
  double measured_wall_ns = 0, estimated_wall_ns = 0, estimated_speedup = 1;
  /// The part of kernel time that has an estimate. The rest is taken as unchanged.
  double covered_pct = 0;
  KANALYZE_FIELDS(measured, estimated, measured_wall_ns, estimated_wall_ns, estimated_speedup,
                  covered_pct)
};

struct Projection {
  int projection_version = 1;
  Tool tool;
  bool estimate = true;
  GpuModel source, target;
  /// Over the kernels that have an estimate.
  double measured_ns = 0, estimated_ns = 0, estimated_speedup = 1;
  std::vector<ProjectedKernel> kernels;        ///< The most measured time first.
  std::vector<ProjectedKernel> largest_gains;  ///< At most five, by time saved.
  std::optional<ProjectedRun> run;             ///< When the report has a survey.
  std::vector<std::string> caveats;
  KANALYZE_FIELDS(projection_version, tool, estimate, source, target, measured_ns, estimated_ns,
                  estimated_speedup, kernels, largest_gains, run, caveats)
};

}  // namespace kanalyze
