// The steps that derive a launch's fields from its counters. Each may use the ones before it.
#pragma once

#include <string_view>

#include "analysis/readings.hpp"
#include "kanalyze/launch.hpp"

namespace kanalyze::analysis {

inline constexpr double warp_size = 32;
inline constexpr double sector_bytes = 32;
/// What L1 and shared memory deliver in one step: 4 bytes from each of 32 banks.
inline constexpr double wavefront_bytes = 128;

/// The launch under analysis.
struct Subject {
  Launch& launch;
  const Device& device;
  const Readings& counters;

  /// Records why the field, or the group of fields, at `path` is null.
  void explain(std::string_view path, std::string_view why) const;
  /// The value for the field at `path`, explained when unknown.
  [[nodiscard]] Number field(std::string_view path, Value value) const;
  /// A field that an earlier step derived, with its reason.
  [[nodiscard]] Value derived(std::string_view path, Number number) const;

  [[nodiscard]] double blocks() const;
  [[nodiscard]] double threads_per_block() const;
  [[nodiscard]] double warps_per_block() const;
  [[nodiscard]] Value elapsed_cycles() const;
  /// The part of the launch, from 0 to 1, for which its longest-running SM had work.
  [[nodiscard]] Value active_share() const;
  /// FP16 FLOPs outside the tensor cores, as a percentage of their peak.
  [[nodiscard]] Value fp16_pct() const;
  /// Compilers load some constants with an FP16 multiply-add, so a few of those alone mean nothing.
  [[nodiscard]] bool fp16_only_moves() const;
  [[nodiscard]] bool uses_tensor_cores() const;
  /// Such kernels spend registers and shared memory on purpose, to hide waits by pipelining.
  [[nodiscard]] bool is_tensor_kernel() const;
};

/// What was read from DRAM and written to it.
Value dram_bytes(const Readings& counters);
/// L2 counts a memory barrier as a sector and as a hit, though it moves no data.
Value without_barriers(const Readings& counters, std::string_view role);

void derive_throughput(const Subject& subject);
void derive_tensor_flops(const Subject& subject);
void derive_occupancy(const Subject& subject);
void derive_roofline(const Subject& subject);
void derive_efficiency(const Subject& subject);
void derive_stalls(const Subject& subject);
void derive_instruction_mix(const Subject& subject);
void derive_library(const Subject& subject);
void derive_findings(const Subject& subject);
void derive_verdict(const Subject& subject);

}  // namespace kanalyze::analysis
