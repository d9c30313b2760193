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
  return at_line(
      subject.launch, indexed,
      gain_from_less_work(subject, repaired, saved)
          .of({.summary =
                   "Threads of a warp read constant memory at different addresses, one at a time.",
               .evidence =
                   fmt::format("The constant cache is {} busy, and instruction issue only {}.",
                               format_percent(subject.counters["constant_cache_pct"].number()),
                               format_percent(subject.counters["issue_pct"].number())),
               .advice =
                   "Keep a table that threads index differently in shared or global memory."}));
}

/// A running sum in memory is stored at every step, and each store goes through to L2.
Result repeated_stores(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value stores = counters["store_requests"];
  const Value rewrites = counters["store_bytes"] / dram_bytes(counters);
  // The results of a short kernel may all stay in L2.
  if (!(rewrites >= thresholds().reuse_from &&
        counters["store_bytes"] > 4 * subject.device.l2_bytes &&
        stores >= least_share * counters["instructions"])) {
    return std::nullopt;
  }
  Loads repaired = measured_loads(subject);
  drop_requests(counters, stores, 1, repaired);
  repaired.l1 *= share_left(counters["global_requests"], stores);
  shed_traffic(counters, counters["store_sectors"], counters["dram_read"] / sector_bytes, repaired);
  // A store that may alias the inputs also holds back the loads after it.
  constexpr double saved = 0.75;
  return at_line(
      subject.launch, executions_of({Kind::global_store}),
      gain_from_less_work(subject, repaired, saved * global_waits(subject))
          .of({.summary = "The same data are stored again and again.",
               .evidence = fmt::format("Stores write {}, which is {} times the traffic of DRAM.",
                                       format_bytes(counters["store_bytes"].number()),
                                       format_number(rewrites.number())),
               .advice = "Keep the running value in a local variable, and store it once after the "
                         "loop."}));
}

}  // namespace

Result uncoalesced_access(const Subject& subject) {
  if (Result constants = scattered_constants(subject)) return constants;
  if (!is_scattered(subject) || is_divergent_gather(subject) || takes_pieces(subject))
    return std::nullopt;
  Finding finding = scatter_evidence(subject);
  finding.summary = "Neighbouring threads access addresses that are far apart.";
  finding.advice =
      "Let threadIdx.x run along the index that is contiguous in memory, as by giving each row to "
      "a warp. Store records as one array for each field, or reorder tiles through shared memory. "
      "If the addresses come from data, sort the items by them.";
  if (subject.uses_tensor_cores()) {
    finding.advice =
        "Copy whole rows of each tile to shared memory with 16-byte accesses, and load the "
        "fragments from there.";
  }
  return gain_from_coalescing(subject).of(std::move(finding));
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
      "Sort the items by the key that decides their path and their addresses "
      "(cub::DeviceRadixSort), "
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
  // A floating-point atomic in shared memory loads its word again at each retry.
  if (from_shared && 2 * counters["shared_swaps"] > loads) return std::nullopt;

  // What one step of tiling removed in the tuning pairs. The tile has to be filled and read as
  // well.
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
  const double saved =
      removed * (waits + stall_share(subject, {"not_selected", "math_pipe_throttle"}));
  const Estimate gain = gain_from_less_work(subject, repaired, saved);
  Result finding = at_line(
      subject.launch, samples_in({from_shared ? Kind::shared_load : Kind::global_load}),
      gain.of(
          {.summary = "The same data are loaded again and again.",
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

}  // namespace kanalyze::analysis::findings
