// Where a whole run's time goes, from activity tracing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"
#include "kanalyze/sampled.hpp"
#include "kanalyze/steps.hpp"

namespace kanalyze {

/// A launch that stands for the launches of its kernel that took about as long.
struct Representative {
  std::int64_t instance = 0;
  double duration_ns = 0;
  double weight_pct = 0;  ///< The part of the kernel's time that it stands for.
  std::optional<std::int64_t> pid;
  std::optional<int> rank;
  KANALYZE_FIELDS(instance, duration_ns, weight_pct, pid, rank)
};

struct SurveyKernel {
  std::string kernel, mangled, label;
  std::int64_t launches = 0;
  double total_ns = 0, mean_ns = 0, min_ns = 0, max_ns = 0;
  double kernel_time_pct = 0;  ///< Of all kernels' time.
  double run_pct = 0;          ///< Of wall time. Kernels that ran at once share that time.
  std::vector<Representative> representatives;
  Number critical_ns;  ///< The time that it really adds to the run.
  std::optional<Sampled> sampled;
  /// Null for all but the kernels with most time. Their gains are in proportion to `critical_ns`.
  std::optional<Shortening> shortening;
  KANALYZE_FIELDS(kernel, mangled, label, launches, total_ns, mean_ns, min_ns, max_ns,
                  kernel_time_pct, run_pct, representatives, critical_ns, sampled, shortening)
};

/// The launches of one kernel that do the same work: one origin, one shape, and about one duration.
struct SurveyGroup {
  std::string kernel, mangled, label;
  int device = 0;  ///< Index into the report's devices.
  std::optional<Dim3> grid, block;
  std::int64_t launches = 0;
  double total_ns = 0;
  Number critical_ns;
  /// The same three for a mean step. Null when the run has no steps.
  Number step_launches, step_ns, step_critical_ns;
  std::optional<Sampled> sampled;
  std::optional<Origin> origin;
  KANALYZE_FIELDS(kernel, mangled, label, device, grid, block, launches, total_ns, critical_ns,
                  step_launches, step_ns, step_critical_ns, sampled, origin)
};

struct SurveyCopies {
  /// "host_to_device", "device_to_host", "device_to_device", "peer_to_peer", "host_to_host" or
  /// "memset".
  std::string direction;
  bool pageable = false;
  std::int64_t count = 0, bytes = 0;
  double total_ns = 0;
  Number bytes_per_s;
  double exposed_ns = 0;  ///< While one of them ran and no kernel did.
  KANALYZE_FIELDS(direction, pageable, count, bytes, total_ns, bytes_per_s, exposed_ns)
};

/// Calls of one function of the CUDA runtime or driver.
struct SurveyCalls {
  std::string name;
  std::int64_t calls = 0;
  double total_ns = 0, max_ns = 0;
  KANALYZE_FIELDS(name, calls, total_ns, max_ns)
};

struct SurveyGpu {
  int device = 0;  ///< Index into the report's devices.
  double busy_ns = 0, busy_pct = 0;
  double kernel_ns = 0, copy_ns = 0;  ///< While at least one ran. Memsets count as copies.
  double overlap_ns = 0;              ///< While a copy and a kernel ran at once.
  double concurrent_kernel_ns = 0;    ///< While two or more kernels ran at once.
  std::int64_t peak_memory_bytes = 0;
  Number mean_power_w, energy_j;
  KANALYZE_FIELDS(device, busy_ns, busy_pct, kernel_ns, copy_ns, overlap_ns, concurrent_kernel_ns,
                  peak_memory_bytes, mean_power_w, energy_j)
};

/// A finding, weighted by its kernel's share of the run.
struct Gain {
  std::string kernel, label;
  std::string finding, summary, advice;
  double kernel_run_pct = 0;
  double kernel_speedup = 1, saved_ns = 0, run_speedup = 1;  ///< All estimates.
  Number step_saved_ns, step_speedup;                        ///< Null when the run has no steps.
  KANALYZE_FIELDS(kernel, label, finding, summary, advice, kernel_run_pct, kernel_speedup, saved_ns,
                  run_speedup, step_saved_ns, step_speedup)
};

struct Survey {
  double wall_ns = 0;
  SurveyVerdict verdict;
  TimeBreakdown time;
  double before_cuda_ns = 0;  ///< The part of `time.startup_ns` before CUDA was initialised.

  std::int64_t processes = 0, contexts = 0, streams = 0, launches = 0;
  double gpu_busy_pct = 0;  ///< While any GPU ran a kernel, a copy or a memset.
  double api_ns = 0;        ///< In CUDA calls, summed over threads.
  std::int64_t dropped_records = 0;

  std::vector<SurveyGpu> gpus;
  std::vector<SurveyKernel> kernels;  ///< This list and the next three have the most time first.
  std::vector<SurveyCopies> copies;
  std::vector<SurveyCalls> api;
  std::vector<SurveyCalls> waits;  ///< Only the time for which the host waited for the GPU.
  /// Under --top: what would gain most overall, first.
  std::optional<std::vector<Gain>> gains;
  /// With `gains`: the part of kernel time whose launches the findings' rules could judge.
  Number gains_cover_pct;
  /// Why a field is null, by its name.
  std::map<std::string, std::string> unknown;

  std::vector<SurveyGroup> groups;  ///< The most time first.
  std::optional<Steps> steps;
  std::vector<GpuWait> gpu_waits;        ///< The most time first.
  std::vector<ProgramFinding> findings;  ///< The largest gain first.

  KANALYZE_FIELDS(wall_ns, verdict, time, before_cuda_ns, processes, contexts, streams, launches,
                  gpu_busy_pct, api_ns, dropped_records, gpus, kernels, copies, api, waits, gains,
                  gains_cover_pct, unknown, groups, steps, gpu_waits, findings)
};

}  // namespace kanalyze
