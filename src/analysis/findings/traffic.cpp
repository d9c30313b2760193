#include "analysis/findings/traffic.hpp"

#include <algorithm>

#include "analysis/efficiency.hpp"
#include "analysis/findings/culprit.hpp"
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
  const Value dram_bytes = counters["dram_read"] + counters["dram_write"];
  loads.dram *= *smaller(after * sector_bytes / dram_bytes, 1).otherwise(1);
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
  const double shared_part =
      1 - share_left(counters["l1_wavefronts"], counters["shared_wavefronts"]);
  loads.l1 *= shared_part + (1 - shared_part) * *needed / *sectors;
  shed_traffic(counters, sectors - needed, needed + counters["local_sectors"], loads);
  return loads;
}

bool is_divergent_gather(const Subject& subject) {
  constexpr double mostly_loading = 0.4;
  const double launched = subject.threads_per_block() / subject.warps_per_block();
  return launched / threads_per_instruction(subject.counters) >= thresholds().waste_from &&
         is_scattered(subject) && stall_share(subject, {"long_scoreboard"}) >= mostly_loading;
}

}  // namespace kanalyze::analysis::findings
