#include "analysis/findings/traffic.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/efficiency.hpp"
#include "analysis/findings/culprit.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis::findings {

using metrics::thresholds;

void shed_traffic(const Readings& counters, Value removed, Value needed, Loads& loads) {
  const Value before = counters["l2_sectors_from_l1"];
  const Value after = larger(before - removed, smaller(before, needed));
  if (!(after < before)) return;
  // L2 spends time on each request and on each sector, and a request carries up to four sectors.
  const double sectors_left = *after / *before;
  const Value requests_left =
      after / (wavefront_bytes / sector_bytes) / counters["l2_requests_from_l1"];
  loads.l2 = std::max(loads.l2 * *smaller(requests_left, sectors_left).otherwise(sectors_left),
                      sectors_left * *counters["l2_data_pct"] / 100);
  loads.dram *= *smaller(after * sector_bytes / dram_bytes(counters), 1).otherwise(1);
}

void scale_global_l1(const Readings& counters, double factor, Loads& loads) {
  const double shared_part =
      1 - share_left(counters["l1_wavefronts"], counters["shared_wavefronts"]);
  loads.l1 *= shared_part + (1 - shared_part) * factor;
}

Value needed_sectors(const Readings& counters) {
  return larger(counters["global_requests"], counters["global_bytes"] / sector_bytes);
}

bool is_scattered(const Subject& subject) {
  const Readings& counters = subject.counters;
  // Any access may use just one word of a sector without fault, as when all threads read the same.
  const Value allowed = counters["global_bytes"] / sector_bytes +
                        counters["global_requests"] * (1 - sizeof(float) / sector_bytes);
  return counters["global_sectors"] / allowed >= thresholds().waste_from;
}

Loads coalesced_loads(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value sectors = counters["global_sectors"];
  const Value needed = needed_sectors(counters);
  Loads loads = measured_loads(subject);
  scale_global_l1(counters, *needed / *sectors, loads);
  shed_traffic(counters, sectors - needed, needed + counters["local_sectors"], loads);
  return loads;
}

bool is_divergent_gather(const Subject& subject) {
  constexpr double mostly_loading = 0.4;
  const double launched = subject.threads_per_block() / subject.warps_per_block();
  return launched / threads_per_instruction(subject.counters) >= thresholds().waste_from &&
         is_scattered(subject) && stall_share(subject, {"long_scoreboard"}) >= mostly_loading;
}

double global_waits(const Subject& subject) {
  return stall_share(subject, {"long_scoreboard", "lg_throttle", "drain"});
}

Finding scatter_evidence(const Subject& subject) {
  const Readings& counters = subject.counters;
  if (const auto worst =
          worst_access(subject.launch, &WorkCounts::sectors, &WorkCounts::ideal_sectors)) {
    return {.evidence = worst->sentence("touches", "sectors of 32 bytes"), .source = worst->place};
  }
  const Value requests = counters["global_requests"];
  return *at_line(
      subject.launch, samples_in({Kind::global_load, Kind::global_store}),
      Finding{.evidence = fmt::format(
                  "A warp's global access touches {} sectors of 32 bytes where {} would do.",
                  format_number((counters["global_sectors"] / requests).number()),
                  format_number((needed_sectors(counters) / requests).number()))});
}

double waits_saved_by_coalescing(const Subject& subject, const Loads& repaired) {
  const Loads measured = measured_loads(subject);
  const auto caches = [](const Loads& loads) { return std::max(loads.l1, loads.l2); };
  const double waits = global_waits(subject) + stall_share(subject, {"mio_throttle"});
  return waits * (1 - caches(repaired) / caches(measured));
}

void drop_requests(const Readings& counters, Value requests, double removed, Loads& loads) {
  const Value all =
      counters["global_requests"] + counters["shared_loads"] + counters["shared_stores"];
  const Value integer =
      (counters["integer_instructions"] / threads_per_instruction(counters)).otherwise(requests);
  // Integer work beyond a few instructions an access is for something else.
  constexpr double most_per_access = 8;
  const Value indexing = smaller(integer, most_per_access * requests);
  loads.issue *= share_left(counters["instructions"], removed * (requests + indexing));
  loads.alu *= share_left(integer, removed * indexing);
  loads.fma = std::max(loads.fma * share_left(integer, removed * indexing),
                       std::min(loads.fma, loads.narrow_flops));
  loads.lsu *= share_left(all, removed * requests);
}

Estimate gain_from_coalescing(const Subject& subject) {
  const Loads repaired = coalesced_loads(subject);
  return gain_from_less_work(subject, repaired, waits_saved_by_coalescing(subject, repaired));
}

Value dram_reuse(const Readings& counters) {
  return counters["global_bytes"] / dram_bytes(counters);
}

bool takes_pieces(const Subject& subject) {
  const Readings& counters = subject.counters;
  constexpr double sectors_of_16_bytes_each = 16.5, nearly_whole_lines = 3, nearly_all = 0.8;
  return is_scattered(subject) && !is_divergent_gather(subject) &&
         counters["global_sectors"] / counters["global_requests"] <= sectors_of_16_bytes_each &&
         counters["l2_sectors_from_l1"] / counters["l2_requests_from_l1"] >= nearly_whole_lines &&
         counters["global_sectors"] / needed_sectors(counters) >= 2 &&
         dram_reuse(counters) >= nearly_all && dram_reuse(counters) < thresholds().reuse_from;
}

}  // namespace kanalyze::analysis::findings
