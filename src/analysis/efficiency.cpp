#include "analysis/efficiency.hpp"

namespace kanalyze::analysis {

Value conflict_wavefronts(const Readings& counters) {
  const auto excess = [](Value wavefronts, Value requests, Value bytes) {
    return larger(wavefronts - larger(requests, bytes / wavefront_bytes), 0);
  };
  // Both are upper bounds. The hardware also counts atomics and clashes with L1's other clients,
  // and a wide access takes extra wavefronts even when its threads share their bytes.
  return smaller(counters["shared_conflicts"],
                 excess(counters["shared_load_wavefronts"], counters["shared_loads"],
                        counters["shared_load_bytes"]) +
                     excess(counters["shared_store_wavefronts"], counters["shared_stores"],
                            counters["shared_store_bytes"]));
}

Value conflict_ways(const Readings& counters) {
  const Value wavefronts = counters["shared_load_wavefronts"] + counters["shared_store_wavefronts"];
  return ratio(wavefronts, wavefronts - conflict_wavefronts(counters),
               "no plain loads or stores of shared memory");
}

Value threads_per_instruction(const Readings& counters) {
  return ratio(counters["thread_instructions"], counters["instructions"], "no instructions ran");
}

void derive_efficiency(const Subject& subject) {
  const Readings& counters = subject.counters;
  if (!counters.collected("instructions")) {
    subject.explain("efficiency", counters["instructions"].why());
    return;
  }
  const auto field = [&](const char* name, Value value) {
    return subject.field(std::string("efficiency.") + name, value);
  };
  const auto hit_pct = [](Value hits, Value misses) {
    return 100 * ratio(hits, hits + misses, "this cache was not used");
  };
  const Value l2_reads =
      counters.collected("l2_reads")
          ? counters["l2_reads"]
          : Value::unknown("its counters were not in the set when this was recorded");
  subject.launch.efficiency = {
      .l1_hit_pct = field("l1_hit_pct", hit_pct(counters["l1_hits"], counters["l1_misses"])),
      .l2_hit_pct = field("l2_hit_pct",
                          hit_pct(without_barriers(counters, "l2_hits"), counters["l2_misses"])),
      .load_bytes_per_sector =
          field("load_bytes_per_sector", ratio(counters["load_bytes"], counters["load_sectors"],
                                               "no plain loads from global memory")),
      .store_bytes_per_sector =
          field("store_bytes_per_sector", ratio(counters["store_bytes"], counters["store_sectors"],
                                                "no plain stores to global memory")),
      .bank_conflicts = field("bank_conflicts", conflict_wavefronts(counters)),
      .active_threads_per_warp =
          field("active_threads_per_warp", threads_per_instruction(counters)),
      .local_bytes = field("local_bytes", sector_bytes * counters["local_sectors"]),
      .l2_read_hit_pct = field(
          "l2_read_hit_pct",
          100 * smaller(ratio(1, l2_reads, "nothing was read from L2") * counters["l2_read_hits"],
                        1)),
      .bank_conflict_pct = field("bank_conflict_pct", 100 * (conflict_ways(counters) - 1))};
}

}  // namespace kanalyze::analysis
