// One measured launch: what ran, the raw counters, and what analysis derives from them.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"
#include "kanalyze/origin.hpp"
#include "kanalyze/rerun.hpp"
#include "kanalyze/source.hpp"

namespace kanalyze {

using Dim3 = std::array<std::int64_t, 3>;

/// Percentages of peak over elapsed cycles.
struct SpeedOfLight {
  Number sm_pct, l1_pct, l2_pct, dram_pct, memory_pct, fp64_pct, fp32_pct, tensor_pct;
  KANALYZE_FIELDS(sm_pct, l1_pct, l2_pct, dram_pct, memory_pct, fp64_pct, fp32_pct, tensor_pct)
};

/// Floating-point operations: add + mul + 2 x fma. Tensor operations are counted apart, by type.
struct Flops {
  Number fp64, fp32, fp16;
  std::map<std::string, Number> tensor;
  KANALYZE_FIELDS(fp64, fp32, fp16, tensor)
};

/// What the chip could do at the clock measured during the launch.
struct Peak {
  Number fp64_flops_per_s, fp32_flops_per_s, fp16_flops_per_s;
  std::map<std::string, Number> tensor_flops_per_s;
  Number dram_bytes_per_s, l2_bytes_per_s, l1_bytes_per_s;
  KANALYZE_FIELDS(fp64_flops_per_s, fp32_flops_per_s, fp16_flops_per_s, tensor_flops_per_s,
                  dram_bytes_per_s, l2_bytes_per_s, l1_bytes_per_s)
};

struct Bytes {
  Number dram_read, dram_write, l2, l1;
  KANALYZE_FIELDS(dram_read, dram_write, l2, l1)
};

struct Occupancy {
  Number achieved_pct, theoretical_pct;
  std::optional<std::string> limiter;  ///< The resource that caps the theoretical value.
  std::optional<std::int64_t> blocks_per_sm;
  Number waves, tail_pct;
  KANALYZE_FIELDS(achieved_pct, theoretical_pct, limiter, blocks_per_sm, waves, tail_pct)
};

struct Roofline {
  std::optional<std::string> precision;  ///< The arithmetic that the intensities count.
  Number flops_per_s, peak_flops_per_s;
  Number l1_flops_per_byte, l2_flops_per_byte, dram_flops_per_byte;
  std::optional<std::string> limiting_roof;
  Number roof_pct;
  KANALYZE_FIELDS(precision, flops_per_s, peak_flops_per_s, l1_flops_per_byte, l2_flops_per_byte,
                  dram_flops_per_byte, limiting_roof, roof_pct)
};

struct Efficiency {
  Number l1_hit_pct, l2_hit_pct, load_bytes_per_sector, store_bytes_per_sector;
  Number bank_conflicts, active_threads_per_warp, local_bytes;
  Number l2_read_hit_pct;
  Number bank_conflict_pct;  ///< What conflicts add to the steps of shared loads and stores.
  KANALYZE_FIELDS(l1_hit_pct, l2_hit_pct, load_bytes_per_sector, store_bytes_per_sector,
                  bank_conflicts, active_threads_per_warp, local_bytes, l2_read_hit_pct,
                  bank_conflict_pct)
};

struct Stall {
  std::string reason;   ///< The hardware's name, such as "long_scoreboard".
  std::string meaning;  ///< The same in plain words.
  double share_pct = 0;
  KANALYZE_FIELDS(reason, meaning, share_pct)
};

struct Verdict {
  std::optional<std::string> bound;  ///< "latency", "compute" or "memory".
  std::optional<std::string> limiter, secondary;
  std::string reason;
  bool at_roof = false;  ///< Near the peak of DRAM or arithmetic, with no finding of waste.
  KANALYZE_FIELDS(bound, limiter, secondary, reason, at_roof)
};

struct Finding {
  std::string id, summary, evidence, advice;
  Number estimated_speedup;
  std::optional<std::array<double, 2>> speedup_range;  ///< Low and high.
  std::optional<SourcePlace> source;
  Number measured_speedup;  ///< By `kanalyze tune`.
  KANALYZE_FIELDS(id, summary, evidence, advice, estimated_speedup, speedup_range, source,
                  measured_speedup)
};

struct Launch {
  // What ran.
  std::int64_t id = 0;
  std::int64_t pid = 0;
  std::optional<int> rank;
  int device = 0;  ///< Index into the report's devices.
  std::string kernel, mangled;
  std::int64_t instance = 0;
  Dim3 grid{}, block{};
  std::optional<Dim3> cluster;
  std::optional<std::int64_t> registers_per_thread, shared_bytes, local_bytes_per_thread;
  std::vector<std::string> nvtx;  ///< Open ranges, outermost first, as "name" or "domain@name".
  bool from_graph = false;
  /// The SMs that a green context confined it to. Peaks and percentages are then theirs.
  std::optional<std::int64_t> sm_count;

  // How it was measured.
  int passes = 0;
  std::string replay;  ///< "window", "kernel", "application" or "none".
  std::optional<std::string> replay_reason;
  std::optional<bool> replay_matched;
  std::string cache;  ///< "cold", "as_left" or "uncontrolled".

  // What analysis derives.
  bool estimated = false;  ///< Percentages and verdict come from one-pass lower bounds.
  Number duration_ns, sm_clock_hz;
  SpeedOfLight speed_of_light;
  Flops flops;
  Peak peak;
  Bytes bytes;
  Occupancy occupancy;
  std::optional<Roofline> roofline;
  std::optional<Efficiency> efficiency;
  std::vector<Stall> stalls;
  Verdict verdict;
  std::vector<Finding> findings;
  std::vector<SourceLine> source;
  std::optional<std::int64_t> dropped_samples;  ///< PC samples that `source` lacks.
  /// Why a field is null, by its dotted path or the path of a group of fields.
  std::map<std::string, std::string> unknown;

  Counters counters;

  /// What made the kernel, if its user cannot edit it as CUDA C++, such as "cuBLAS" or "Triton".
  std::optional<std::string> library;
  std::vector<Instruction> instructions;  ///< Those that ran, in the order of the code.
  std::vector<InstructionShare> instruction_mix;
  std::optional<Origin> origin;
  std::optional<Rerun> rerun;  ///< Only in the reports of `rerun` and `tune`.

  KANALYZE_FIELDS(id, pid, rank, device, kernel, mangled, instance, grid, block, cluster,
                  registers_per_thread, shared_bytes, local_bytes_per_thread, nvtx, from_graph,
                  sm_count, passes, replay, replay_reason, replay_matched, cache, estimated,
                  duration_ns, sm_clock_hz, speed_of_light, flops, peak, bytes, occupancy, roofline,
                  efficiency, stalls, verdict, findings, source, dropped_samples, unknown, counters,
                  library, origin, rerun, instruction_mix, instructions)
};

struct RankShare {
  int rank = 0;
  std::int64_t launches = 0;
  Number total_duration_ns;
  KANALYZE_FIELDS(rank, launches, total_duration_ns)
};

/// The roll-up of one kernel's launches.
struct KernelSummary {
  std::string kernel, mangled;
  std::string label;  ///< A short name for people, unique in the report.
  std::int64_t launches = 0;
  Number total_duration_ns, median_duration_ns, min_duration_ns, max_duration_ns;
  Number duration_spread_pct;
  bool estimated = false;
  SpeedOfLight speed_of_light;  ///< Weighted by duration.
  Verdict verdict;
  std::vector<Finding> findings;
  std::vector<RankShare> ranks;
  std::optional<bool> replay_matched;  ///< False when that of any launch is.
  KANALYZE_FIELDS(kernel, mangled, label, launches, total_duration_ns, median_duration_ns,
                  min_duration_ns, max_duration_ns, duration_spread_pct, estimated, speed_of_light,
                  verdict, findings, ranks, replay_matched)
};

}  // namespace kanalyze
