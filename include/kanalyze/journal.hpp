// The records that the injected library appends to the journal of a process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kanalyze/device.hpp"
#include "kanalyze/launch.hpp"

namespace kanalyze::journal {

inline constexpr int format_version = 3;

/// Comes first, when the process initialises the CUDA driver.
struct Process {
  static constexpr const char* type = "process";
  int version = format_version;
  std::int64_t pid = 0;
  std::optional<int> rank, world_size;
  std::int64_t start_ns = 0;  ///< Of CLOCK_MONOTONIC; orders the processes of a run.
  KANALYZE_FIELDS(version, pid, rank, world_size, start_ns)
};

/// Comes before the first result from that GPU. `Selected::device` is its `ordinal`.
struct Gpu {
  static constexpr const char* type = "gpu";
  Device device;
  int passes = 0;          ///< What the plan's set takes on it.
  std::string cupti_path;  ///< The library that the process uses.
  KANALYZE_FIELDS(device, passes, cupti_path)
};

/// Comes at the first launch of each kernel, selected or not.
struct Kernel {
  static constexpr const char* type = "kernel";
  std::int64_t key = 0;
  std::string mangled;
  bool name_matches = false;  ///< Whether -k accepts it; other options may still pass it over.
  KANALYZE_FIELDS(key, mangled, name_matches)
};

/// Comes when a launch is selected. One with no `Measured` or `Skipped` after it was lost.
struct Selected {
  static constexpr const char* type = "selected";
  std::int64_t sequence = 0;
  std::int64_t kernel = 0;
  std::int64_t instance = 0;
  int device = 0;
  Dim3 grid{}, block{};
  std::optional<Dim3> cluster;
  std::optional<std::int64_t> registers_per_thread, shared_bytes, local_bytes_per_thread;
  std::optional<std::int64_t> blocks_per_sm;  ///< From the driver's occupancy calculator.
  std::vector<std::string> nvtx;
  bool from_graph = false;
  std::optional<std::int64_t> sm_count;  ///< Set when a green context confines it.
  /// CUPTI's number for the launching call, as in its events. A graph's launches share one.
  std::uint32_t correlation = 0;
  bool by_triton = false;
  std::uint32_t site = 0;  ///< Where it was launched or captured, from 1. Zero is unknown.
  KANALYZE_FIELDS(sequence, kernel, instance, device, grid, block, cluster, registers_per_thread,
                  shared_bytes, local_bytes_per_thread, blocks_per_sm, nvtx, from_graph, sm_count,
                  correlation, by_triton, site)
};

/// What was sampled and counted in one function during a launch. The launcher resolves it.
struct FunctionProfile {
  std::string function;
  std::string cubin;                      ///< The path of its file; empty when unknown.
  std::vector<Instruction> instructions;  ///< By offset, with stalls where the warps stood.
  KANALYZE_FIELDS(function, cubin, instructions)
};

struct Measured {
  static constexpr const char* type = "measured";
  std::int64_t sequence = 0;
  int passes = 0;
  std::string replay;
  std::optional<std::string> replay_reason;
  std::optional<bool> replay_matched;
  std::string cache;
  Counters counters;
  std::vector<SourceLine> source;  ///< Left empty; `code` has what they are made from.
  std::optional<std::string> no_source_reason;
  std::optional<std::int64_t> dropped_samples;
  std::vector<FunctionProfile> code;
  std::optional<std::string> no_counts_reason;
  KANALYZE_FIELDS(sequence, passes, replay, replay_reason, replay_matched, cache, counters, source,
                  no_source_reason, dropped_samples, code, no_counts_reason)
};

/// A selected launch that ran without being measured.
struct Skipped {
  static constexpr const char* type = "skipped";
  std::int64_t sequence = 0;
  std::string code, reason;
  KANALYZE_FIELDS(sequence, code, reason)
};

/// Application replay: this run's pass of a launch is stored, and more passes are to come.
struct PassStored {
  static constexpr const char* type = "pass_stored";
  std::int64_t sequence = 0;
  KANALYZE_FIELDS(sequence)
};

struct Notice {
  static constexpr const char* type = "warning";
  std::string code, message;
  KANALYZE_FIELDS(code, message)
};

/// Profiling cannot work in this process. The program runs on.
struct Failure {
  static constexpr const char* type = "failure";
  std::string code, message;  ///< The message names the cause and the remedy.
  KANALYZE_FIELDS(code, message)
};

/// The injected library ends the process, which then exits with 0, 124 or 125.
struct Stop {
  static constexpr const char* type = "stop";
  std::string code;  ///< "limit_reached" (--kill), "replay_stuck" or "replay_corrupted".
  std::string message;
  std::optional<std::int64_t>
      kernel;  ///< The key of the kernel at fault, for the launcher to name.
  KANALYZE_FIELDS(code, message, kernel)
};

using Record = std::variant<Process, Gpu, Kernel, Selected, Measured, Skipped, PassStored, Notice,
                            Failure, Stop>;

}  // namespace kanalyze::journal
