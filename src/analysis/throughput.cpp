// Duration, FLOPs, bytes, their peaks, and the speed-of-light percentages.
#include <initializer_list>

#include "analysis/steps.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

Value per_second(const Readings& counters, Value amount) {
  return amount * 1e9 / counters["duration"];
}

Value flops(Value add, Value mul, Value fma) { return add + mul + 2 * fma; }

void derive_flops(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  // A chip with no counters for packed FP32 has no such instructions.
  const Value packed = counters.collected("ffma2")
                           ? flops(counters["fadd2"], counters["fmul2"], counters["ffma2"])
                           : 0;
  const Value fp64 = flops(counters["dadd"], counters["dmul"], counters["dfma"]);
  const Value fp32 = flops(counters["fadd"], counters["fmul"], counters["ffma"]) + 2 * packed;
  // FP16 instructions work on two lanes.
  const Value fp16 = 2 * flops(counters["hadd"], counters["hmul"], counters["hfma"]);
  launch.flops.fp64 = subject.field("flops.fp64", fp64);
  launch.flops.fp32 = subject.field("flops.fp32", fp32);
  launch.flops.fp16 = subject.field("flops.fp16", fp16);

  const Value clock = counters["sm_clock"];
  const Value fp64_peak = 2 * counters["dfma_peak"] * clock;
  const Value fp32_peak = 2 * counters["ffma_peak"] * clock;
  launch.peak.fp64_flops_per_s = subject.field("peak.fp64_flops_per_s", fp64_peak);
  launch.peak.fp32_flops_per_s = subject.field("peak.fp32_flops_per_s", fp32_peak);
  launch.peak.fp16_flops_per_s =
      subject.field("peak.fp16_flops_per_s", 4 * counters["hfma_peak"] * clock);

  launch.speed_of_light.fp64_pct =
      subject.field("speed_of_light.fp64_pct", 100 * per_second(counters, fp64) / fp64_peak);
  launch.speed_of_light.fp32_pct =
      subject.field("speed_of_light.fp32_pct", 100 * per_second(counters, fp32) / fp32_peak);
}

void derive_bytes(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  launch.bytes.dram_read = subject.field("bytes.dram_read", counters["dram_read"]);
  launch.bytes.dram_write = subject.field("bytes.dram_write", counters["dram_write"]);
  launch.bytes.l2 =
      subject.field("bytes.l2", sector_bytes * without_barriers(counters, "l2_sectors"));
  launch.bytes.l1 = subject.field("bytes.l1", sector_bytes * counters["l1_sectors"]);

  // Memory moves data on both edges of the clock that the driver reports.
  const double nominal = 2.0 * static_cast<double>(device.memory_clock_hz) *
                         static_cast<double>(device.memory_bus_bits) / 8;
  const Value dram_peak = counters["dram_peak"];
  launch.peak.dram_bytes_per_s = subject.field(
      "peak.dram_bytes_per_s", nominal > 0 ? dram_peak.otherwise(nominal) : dram_peak);
  launch.peak.l2_bytes_per_s =
      subject.field("peak.l2_bytes_per_s", sector_bytes * counters["l2_sector_peak"]);
  launch.peak.l1_bytes_per_s =
      subject.field("peak.l1_bytes_per_s", wavefront_bytes * counters["l1_wavefront_peak"]);
}

/// A unit is as busy as its main part, or as the busiest other part that was collected.
Value busiest_part(const Readings& counters, Value main,
                   std::initializer_list<std::string_view> others) {
  for (const auto role : others) {
    if (counters.collected(role)) main = larger(main, counters[role]);
  }
  return main;
}

/// The share of L2's lookups that the kernel caused. The GPU may put memory barriers around every
/// launch, which keep L2 a sixth busy during an empty kernel. Any beyond those are its fences.
Value own_share_of_l2(const Subject& subject) {
  const double most =
      metrics::thresholds().launch_barriers_per_sm * static_cast<double>(subject.device.sm_count);
  const Value around_launch = smaller(subject.counters["l2_barriers"], most);
  return larger(1 - around_launch / subject.counters["l2_sectors"], 0).otherwise(1);
}

void derive_percentages(const Subject& subject) {
  Launch& launch = subject.launch;
  const Readings& counters = subject.counters;
  const auto measured_or = [&](std::string_view role, Value estimate) {
    if (counters.collected(role)) return counters[role];
    launch.estimated = launch.estimated || estimate.known();
    return estimate;
  };
  const auto of_peak = [&](Value amount, Value peak) {
    return 100 * per_second(counters, amount) / peak;
  };

  // A100 and H100 also send plain FP16 arithmetic through the tensor pipe, which gives half of
  // the FP16 peak. Arithmetic uses both halves alike, but constants are loaded by this one alone.
  const bool shares_pipe = subject.device.chip == "GA100" || subject.device.chip == "GH100";
  const Value plain_fp16 =
      shares_pipe ? (subject.fp16_only_moves() ? 2 : 1) * subject.fp16_pct().otherwise(0) : 0;
  const Value tensor = larger(counters["tensor_pipe_pct"] - plain_fp16, 0);
  const Value sm_parts = busiest_part(
      counters, counters["issue_pct"],
      {"fp64_pipe_pct", "fma_pipe_pct", "fma_heavy_pipe_pct", "fp16_pipe_pct", "tensor_pipe_pct",
       "alu_pipe_pct", "xu_pipe_pct", "lsu_pipe_pct", "constant_cache_pct", "writeback_pct"});
  // One pass has room for only a few of the parts.
  const Value sm = counters.collected("lsu_pipe_pct") && !counters.collected("sm_pct")
                       ? sm_parts
                       : measured_or("sm_pct", sm_parts);
  const Value l1 = measured_or("l1_pct", counters["l1_wavefront_pct"]);
  const Value l2_with_barriers = measured_or(
      "l2_pct", busiest_part(counters, of_peak(counters["l2_sectors"], counters["l2_sector_peak"]),
                             {"l2_tag_pct", "l2_data_pct"}));
  const Value l2 = l2_with_barriers * own_share_of_l2(subject);
  const Value dram = measured_or(
      "dram_pct", of_peak(dram_bytes(counters),
                          subject.derived("peak.dram_bytes_per_s", launch.peak.dram_bytes_per_s)));

  SpeedOfLight& light = launch.speed_of_light;
  light.sm_pct = subject.field("speed_of_light.sm_pct", sm);
  light.l1_pct = subject.field("speed_of_light.l1_pct", l1);
  light.l2_pct = subject.field("speed_of_light.l2_pct", l2);
  light.dram_pct = subject.field("speed_of_light.dram_pct", dram);
  light.memory_pct = subject.field("speed_of_light.memory_pct", larger(dram, larger(l2, l1)));
  light.tensor_pct = subject.field("speed_of_light.tensor_pct", tensor);
}

}  // namespace

Value dram_bytes(const Readings& counters) {
  return counters["dram_read"] + counters["dram_write"];
}

Value without_barriers(const Readings& counters, std::string_view role) {
  return larger(counters[role] - counters["l2_barriers"].otherwise(0), 0);
}

void derive_throughput(const Subject& subject) {
  subject.launch.duration_ns = subject.field("duration_ns", subject.counters["duration"]);
  subject.launch.sm_clock_hz = subject.field("sm_clock_hz", subject.counters["sm_clock"]);
  derive_flops(subject);
  derive_bytes(subject);
  derive_percentages(subject);
}

}  // namespace kanalyze::analysis
