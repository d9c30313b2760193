// Findings about where, how often and how widely a kernel's threads access memory.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/efficiency.hpp"
#include "analysis/findings/culprit.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/traffic.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis::findings {
namespace {

using metrics::thresholds;

/// Accesses that are a smaller part of the instructions are not worth tiling for.
constexpr double least_share = 0.04;

double global_waits(const Subject& subject) {
  return stall_share(subject, {"long_scoreboard", "lg_throttle", "drain"});
}

/// The evidence of a scattered kernel, and its line.
Finding scatter_evidence(const Subject& subject) {
  const Readings& counters = subject.counters;
  if (const auto worst =
          worst_access(subject.launch, &WorkCounts::sectors, &WorkCounts::ideal_sectors)) {
    return {.evidence = worst->sentence("touches", "sectors of 32 bytes"), .source = worst->place};
  }
  const Value requests = counters["global_requests"];
  return {.evidence =
              fmt::format("A warp's global access touches {} sectors of 32 bytes where {} would do.",
                          format_number((counters["global_sectors"] / requests).number()),
                          format_number((needed_sectors(counters) / requests).number()))};
}

/// Adjacent accesses shorten a wait only as far as it is spent in the queues of L1 and L2.
double waits_saved_by_coalescing(const Subject& subject, const Loads& repaired) {
  const Loads measured = measured_loads(subject);
  const auto caches = [](const Loads& loads) { return std::max(loads.l1, loads.l2); };
  const double waits = global_waits(subject) + stall_share(subject, {"mio_throttle"});
  return waits * (1 - caches(repaired) / caches(measured));
}

/// Removes the fraction `removed` of the `requests`, and of the arithmetic on their addresses.
void drop_requests(const Readings& counters, Value requests, double removed, Loads& loads) {
  const Value all = counters["global_requests"] + counters["shared_loads"] + counters["shared_stores"];
  const Value integer = (counters["integer_instructions"] / threads_per_instruction(counters)).otherwise(requests);
  // Integer work beyond a few instructions an access is for something else.
  constexpr double most_per_access = 8;
  const Value indexing = smaller(integer, most_per_access * requests);
  loads.issue *= share_left(counters["instructions"], removed * (requests + indexing));
  loads.alu *= share_left(integer, removed * indexing);
  loads.fma = std::max(loads.fma * share_left(integer, removed * indexing), std::min(loads.fma, loads.narrow_flops));
  loads.lsu *= share_left(all, removed * requests);
}

/// The constant cache serves one address at a time.
Result scattered_constants(const Subject& subject) {
  Loads repaired = measured_loads(subject);
  if (repaired.constant < repaired.busiest() || repaired.constant < 4 * repaired.issue)
    return std::nullopt;
  repaired.constant = repaired.issue;
  const double saved = stall_share(subject, {"mio_throttle", "short_scoreboard"});
  // All constant loads queue together, so the culprit is one whose address is in a register.
  const auto indexed = [](const Instruction& one) {
    return kind_of(one) == Kind::constant && one.text->find("][R") != std::string::npos
               ? static_cast<double>(samples_of(one))
               : 0;
  };
  return at_line(subject.launch, indexed, gain_from_less_work(subject, repaired, saved).of({
      .summary = "Threads of a warp read constant memory at different addresses, one at a time.",
      .evidence = fmt::format("The constant cache is {} busy, and instruction issue only {}.",
                              format_percent(subject.counters["constant_cache_pct"].number()),
                              format_percent(subject.counters["issue_pct"].number())),
      .advice = "Keep a table that threads index differently in shared or global memory."}));
}

/// A running sum in memory is stored at every step, and each store goes through to L2.
Result repeated_stores(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value stores = counters["store_requests"];
  const Value rewrites = counters["store_bytes"] / (counters["dram_read"] + counters["dram_write"]);
  // The results of a short kernel may all stay in L2.
  if (!(rewrites >= thresholds().reuse_from && counters["store_bytes"] > 4 * subject.device.l2_bytes &&
        stores >= least_share * counters["instructions"])) {
    return std::nullopt;
  }
  Loads repaired = measured_loads(subject);
  drop_requests(counters, stores, 1, repaired);
  repaired.l1 *= share_left(counters["global_requests"], stores);
  shed_traffic(counters, counters["store_sectors"], counters["dram_read"] / sector_bytes, repaired);
  // A store that may alias the inputs also holds back the loads after it.
  constexpr double saved = 0.75;
  return at_line(subject.launch, executions_of({Kind::global_store}),
                 gain_from_less_work(subject, repaired, saved * global_waits(subject)).of({
      .summary = "The same data are stored again and again.",
      .evidence = fmt::format("Stores write {}, which is {} times the traffic of DRAM.",
                              format_bytes(counters["store_bytes"].number()),
                              format_number(rewrites.number())),
      .advice = "Keep the running value in a local variable, and store it once after the loop."}));
}

}  // namespace

Result uncoalesced_access(const Subject& subject) {
  if (Result constants = scattered_constants(subject)) return constants;
  if (!is_scattered(subject) || is_divergent_gather(subject)) return std::nullopt;
  const Loads repaired = coalesced_loads(subject);
  Finding finding = scatter_evidence(subject);
  finding.summary = "Neighbouring threads access addresses that are far apart.";
  finding.advice =
      "Let threadIdx.x run along the index that is contiguous in memory, as by giving each row to "
      "a warp. Store records as one array for each field, or reorder tiles through shared memory. "
      "If the addresses come from data, sort the items by them.";
  return gain_from_less_work(subject, repaired, waits_saved_by_coalescing(subject, repaired))
      .of(std::move(finding));
}

Result divergent_gather(const Subject& subject) {
  if (!is_divergent_gather(subject)) return std::nullopt;
  const Value threads = threads_per_instruction(subject.counters);
  const double left = *threads / warp_size;
  Loads repaired = coalesced_loads(subject);
  const double saved = 1 - left * (1 - waits_saved_by_coalescing(subject, repaired));
  repaired.scale_arithmetic(left);
  repaired.lsu *= left;
  Finding finding = scatter_evidence(subject);
  finding.summary = "Threads of a warp take different paths, and gather from different places.";
  finding.evidence += fmt::format(" The average instruction runs for {} of a warp's 32 threads.",
                                  format_number(threads.number()));
  finding.advice =
      "Sort the items by the key that decides their path and their addresses (cub::DeviceRadixSort), "
      "so that a warp's items are alike. The estimate leaves out the time of the sort.";
  return gain_from_less_work(subject, repaired, saved).of(std::move(finding));
}

Result repeated_loads(const Subject& subject) {
  if (Result stores = repeated_stores(subject)) return stores;
  const Readings& counters = subject.counters;
  const bool from_shared = counters["shared_loads"] > counters["global_requests"];
  const Value reuse = from_shared ? counters["shared_load_bytes"] / counters["shared_store_bytes"]
                                  : counters["load_bytes"] / counters["dram_read"];
  const Value loads = counters[from_shared ? "shared_loads" : "global_requests"];
  if (!(reuse >= thresholds().reuse_from && loads >= least_share * counters["instructions"]) ||
      subject.is_tensor_kernel()) {
    return std::nullopt;
  }

  // What one step of tiling removed in the tuning pairs. The tile has to be filled and read as well.
  constexpr double removed = 0.38;
  Loads repaired = measured_loads(subject);
  drop_requests(counters, loads, removed, repaired);
  repaired.l1 *= 1 - removed;
  if (!from_shared) repaired.l2 = std::max(repaired.l2 * (1 - removed), repaired.dram);
  const double waits = from_shared ? stall_share(subject, {"mio_throttle", "short_scoreboard"})
                                   : global_waits(subject) * (1 - thresholds().reuse_from / *reuse);
  std::string advice =
      "Let each thread compute several neighbouring results, so that a value in a register serves "
      "all of them.";
  // L1 serves a stencil's few repeats as fast as shared memory would, and with no barrier.
  if (!from_shared && reuse >= 8 * thresholds().reuse_from)
    advice += " Or load what a block shares into shared memory once.";
  const double saved = removed * (waits + stall_share(subject, {"not_selected", "math_pipe_throttle"}));
  const Estimate gain = gain_from_less_work(subject, repaired, saved);
  Result finding = at_line(
      subject.launch, samples_in({from_shared ? Kind::shared_load : Kind::global_load}),
      gain
          .of({.summary = "The same data are loaded again and again.",
               .evidence = fmt::format(
                   "Each byte {} is loaded {} times, and those accesses are {} of the instructions.",
                   from_shared ? "in shared memory" : "from DRAM", format_number(reuse.number()),
                   format_percent((100 * loads / counters["instructions"]).number())),
               .advice = advice}));
  // Larger tiles remove more, up to all but one load of each byte.
  if (finding) {
    double& high = finding->speedup_range->back();
    high = std::max(high, std::sqrt(gain.speedup * std::min(gain.most, *reuse)));
  }
  return finding;
}

Result narrow_accesses(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value requests = counters["global_requests"];
  const Value bytes = counters["global_bytes"] / requests;
  constexpr double widest = 16 * warp_size, mostly_loading = 0.3;
  // Data that stay in the caches are the business of `repeated_loads`.
  const Value reuse = counters["global_bytes"] / (counters["dram_read"] + counters["dram_write"]);
  if (!(bytes <= widest / 2 && reuse < thresholds().reuse_from) ||
      global_waits(subject) < mostly_loading || is_scattered(subject) ||
      subject.is_tensor_kernel()) {
    return std::nullopt;
  }
  // Wider accesses take registers and leave fewer threads, so they are for a kernel that has
  // enough of both. Others have findings about their launch.
  const Occupancy& occupancy = subject.launch.occupancy;
  if (occupancy.theoretical_pct <= thresholds().low_occupancy_below_pct ||
      100 * occupancy.waves.value_or(1) < thresholds().small_grid_below_pct) {
    return std::nullopt;
  }

  const double left = std::max(*bytes / widest, 1.0 / 8);
  Loads repaired = measured_loads(subject);
  drop_requests(counters, requests, 1 - left, repaired);
  const double shared_part =
      1 - share_left(counters["l1_wavefronts"], counters["shared_wavefronts"]);
  repaired.l1 *= shared_part + (1 - shared_part) * std::min(*bytes / wavefront_bytes, 1.0);
  // Whole lines leave L2 about as busy as DRAM.
  if (reuse < 2) repaired.l2 = std::min(repaired.l2, std::max(repaired.dram, repaired.l2 * 0.7));
  repaired.block_starts *= left;
  // Where threads only stream, a thread's other waits also serve all the items of its access.
  const bool streams = stall_share(subject, {"barrier"}) == 0;
  const double saved = (streams ? 1 : global_waits(subject)) * (1 - left);
  return at_line(
      subject.launch, samples_in({Kind::global_load, Kind::global_store}),
      gain_from_less_work(subject, repaired, saved)
          .of({.summary = "Each warp has too few bytes on their way to keep DRAM busy.",
               .evidence = fmt::format(
                   "A warp's global access moves {} of a possible 512 bytes. Warps wait for "
                   "memory for {} of their time, while DRAM is {} busy.",
                   format_number(bytes.number()), format_percent(100 * global_waits(subject)),
                   format_percent(subject.launch.speed_of_light.dram_pct)),
               .advice = "Give each thread 16 adjacent bytes, and move them in one access (float4, "
                         "or eight halves). Or load several items before using the first."}));
}

}  // namespace kanalyze::analysis::findings
