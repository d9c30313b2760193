// Runs every rule whose counters were collected, and ranks what they find.
#include <algorithm>
#include <functional>

#include "analysis/findings/rules.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

using Roles = std::vector<std::string_view>;

struct Rule {
  std::string id;
  findings::Result (*judge)(const Subject&);
  Roles needs;  ///< Besides those of every estimate.
  bool needs_occupancy = false;
};

const Roles every_estimate_needs = {"lsu_pipe_pct", "l1_pct",   "l2_pct",    "dram_pct",
                                    "duration",     "sm_clock", "issue_pct", "sm_active_max"};

const std::vector<Rule> rules = {
    {"small_grid", findings::small_grid, {}, true},
    {"tail_effect", findings::tail_effect, {"sm_active_mean", "occupancy"}, true},
    {"low_occupancy", findings::low_occupancy, {"occupancy", "tensor_pipe_pct"}, true},
    {"uncoalesced_access",
     findings::uncoalesced_access,
     {"global_requests", "global_bytes", "global_sectors", "local_sectors", "l1_wavefronts",
      "shared_wavefronts", "l2_sectors_from_l1", "l2_requests_from_l1", "l2_data_pct", "dram_read",
      "dram_write"}},
    {"bank_conflicts",
     findings::bank_conflicts,
     {"shared_conflicts", "shared_loads", "shared_load_bytes", "shared_load_wavefronts",
      "shared_stores", "shared_store_bytes", "shared_store_wavefronts", "l1_wavefronts"}},
    {"divergence", findings::divergence, {"instructions", "thread_instructions"}},
    {"register_spills",
     findings::register_spills,
     {"local_requests", "local_sectors", "global_requests", "global_sectors", "shared_loads",
      "shared_stores", "shared_atomics", "shared_wavefronts", "instructions", "l2_sectors_from_l1",
      "l2_requests_from_l1", "l2_data_pct", "dram_read", "dram_write"}},
    {"accidental_fp64",
     findings::accidental_fp64,
     {"conversions", "uniform_instructions", "fma_pipe_pct", "accesses_64_bit", "global_requests",
      "store_requests", "store_bytes", "shared_loads", "shared_stores", "dadd", "dmul", "dfma",
      "dfma_peak", "ffma_peak", "thread_instructions"}},
    {"atomic_contention",
     findings::atomic_contention,
     {"l2_atomic_max_pct", "l2_atomic_mean_pct", "l2_atomic_sectors", "l2_reduction_sectors",
      "l2_sectors", "shared_atomics", "shared_swaps", "shared_atomic_bytes",
      "shared_atomic_wavefronts", "shared_loads", "shared_stores", "global_requests",
      "local_requests", "instructions", "l1_wavefronts"}},
};

/// Why one of the roles has no value; empty when all have one.
std::string_view first_gap(const Readings& counters, const Roles& roles) {
  for (const auto role : roles) {
    if (const Value value = counters[role]; !value.known()) return value.why();
  }
  return {};
}

}  // namespace

bool findings::worthwhile(double speedup) {
  return speedup >= metrics::thresholds().finding_from_speedup;
}

void derive_findings(const Subject& subject) {
  Launch& launch = subject.launch;
  if (const auto gap = first_gap(subject.counters, every_estimate_needs); !gap.empty()) {
    subject.explain("findings", gap.starts_with("needs --set") ? "needs --set full" : gap);
    return;
  }
  const Value sm = subject.derived("speed_of_light.sm_pct", launch.speed_of_light.sm_pct);
  if (const Value both = sm * subject.active_share(); !both.known()) {
    subject.explain("findings", both.why());
    return;
  }
  for (const Rule& rule : rules) {
    std::string_view gap = first_gap(subject.counters, rule.needs);
    if (gap.empty() && rule.needs_occupancy) {
      gap = subject.derived("occupancy", launch.occupancy.waves).why();
    }
    if (!gap.empty()) {
      subject.explain("findings." + rule.id, gap);
    } else if (auto finding = rule.judge(subject)) {
      finding->id = rule.id;
      launch.findings.push_back(std::move(*finding));
    }
  }
  std::ranges::stable_sort(launch.findings, std::greater(), &Finding::estimated_speedup);
}

}  // namespace kanalyze::analysis
