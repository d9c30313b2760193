// The finding about threads that each move too little at a time.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/culprit.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/traffic.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis::findings {
namespace {

using metrics::thresholds;

constexpr double widest_bytes = 16 * warp_size;

/// Wider accesses take registers and leave fewer threads, so they are for a kernel that has enough
/// of both. Others have findings about their launch.
bool has_threads_to_spare(const Subject& subject) {
  return subject.launch.occupancy.theoretical_pct > thresholds().low_occupancy_below_pct &&
         subject.blocks() >= subject.device.sm_count;
}

/// Whether each thread loads one item, which the block then combines behind barriers.
bool combines_single_items(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value loads = counters["global_requests"] - counters["store_requests"];
  const bool reduces = 4 * counters["store_requests"] < loads ||
                       20 * counters["shuffles"] > counters["thread_instructions"];
  return reduces && stall_share(subject, {"barrier"}) > 0 &&
         loads / subject.blocks() / subject.warps_per_block() < 1.5;
}

/// With two items a thread, the block's common work is done half as often.
Estimate gain_from_two_items(const Subject& subject) {
  Loads repaired = measured_loads(subject);
  repaired.scale_arithmetic(0.5);
  for (double* load : {&repaired.lsu, &repaired.l1, &repaired.block_starts}) *load /= 2;
  return gain_from_less_work(subject, repaired, 0.5);
}

Estimate gain_from_widening(const Subject& subject, double bytes) {
  const Readings& counters = subject.counters;
  const double left = std::max(bytes / widest_bytes, 0.25);
  Loads repaired = measured_loads(subject);
  drop_requests(counters, counters["global_requests"], 1 - left, repaired);
  scale_global_l1(counters, std::min(bytes / wavefront_bytes, 1.0), repaired);
  // Whole lines leave L2 about as busy as DRAM.
  if (dram_reuse(counters) < 2)
    repaired.l2 = std::min(repaired.l2, std::max(repaired.dram, repaired.l2 * 0.7));
  repaired.block_starts *= left;
  // Where threads only stream, a thread's other waits also serve all the items of its access.
  const bool streams = stall_share(subject, {"barrier"}) == 0;
  return gain_from_less_work(subject, repaired, (streams ? 1 : global_waits(subject)) * (1 - left));
}

}  // namespace

Result narrow_accesses(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value bytes = counters["global_bytes"] / counters["global_requests"];
  const Weight waits = samples_in({Kind::global_load, Kind::global_store});
  if (takes_pieces(subject)) {
    Finding finding = scatter_evidence(subject);
    finding.summary = "Each thread moves its adjacent elements one at a time.";
    finding.advice =
        "Move them in one access: use a vector type such as float4 or uint4, or give the struct "
        "alignas(16).";
    return gain_from_coalescing(subject).of(std::move(finding));
  }
  // Data that stay in the caches are the business of `repeated_loads`.
  if (!(bytes <= widest_bytes / 2 && dram_reuse(counters) < thresholds().reuse_from) ||
      is_scattered(subject) || subject.is_tensor_kernel() || !has_threads_to_spare(subject)) {
    return std::nullopt;
  }
  constexpr double mostly_loading = 0.3;
  const bool combines = combines_single_items(subject);
  if (!combines && global_waits(subject) < mostly_loading) return std::nullopt;
  const Estimate gain =
      combines ? gain_from_two_items(subject) : gain_from_widening(subject, *bytes);
  return at_line(
      subject.launch, waits,
      gain.of({.summary = "Each warp has too few bytes on their way to keep DRAM busy.",
               .evidence = fmt::format(
                   "A warp's global access moves {} of a possible 512 bytes, and DRAM is {} busy.",
                   format_number(bytes.number()),
                   format_percent(subject.launch.speed_of_light.dram_pct)),
               .advice =
                   combines
                       ? "Let each thread load several items, such as a float4, before the block "
                         "combines them. Launch fewer threads to match."
                       : "Give each thread 16 adjacent bytes, and move them in one access (float4, "
                         "or eight halves). Or load several items before using the first."}));
}

}  // namespace kanalyze::analysis::findings
