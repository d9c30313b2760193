// Runs every rule whose counters were collected, and ranks what they find.
#include <algorithm>
#include <functional>

#include "analysis/findings/readers.hpp"
#include "analysis/findings/rules.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::analysis {
namespace {

using RoleNames = std::vector<std::string_view>;

struct Rule {
  std::string id;
  findings::Result (*judge)(const Subject&);
  RoleNames needs;  ///< Besides those of every estimate.
  bool needs_occupancy = false;
  bool reads_instructions =
      false;  ///< It may find its flaw in a part of them, but not rule it out.
};

const RoleNames every_estimate_needs = {"lsu_pipe_pct", "l1_pct",   "l2_pct",    "dram_pct",
                                        "duration",     "sm_clock", "issue_pct", "sm_active_max"};

const RoleNames traffic = {
    "stall_selected",      "global_requests",    "global_bytes",      "global_sectors",
    "local_sectors",       "l1_wavefronts",      "shared_wavefronts", "l2_sectors_from_l1",
    "l2_requests_from_l1", "l2_data_pct",        "dram_read",         "dram_write",
    "load_bytes",          "store_requests",     "store_bytes",       "store_sectors",
    "shared_stores",       "shared_loads",       "shared_load_bytes", "shared_store_bytes",
    "instructions",        "thread_instructions"};

const std::vector<Rule> rules = {
    {"small_grid", findings::small_grid, {}, true},
    {"tail_effect", findings::tail_effect, {"sm_active_mean", "occupancy"}, true},
    {"low_occupancy", findings::low_occupancy, {"occupancy", "tensor_pipe_pct"}, true},
    {"small_blocks", findings::small_blocks, {"occupancy"}, true},
    {"barrier_waits",
     findings::barrier_waits,
     {"stall_barrier", "instructions", "thread_instructions", "l1_wavefronts"}},
    {"uncoalesced_access", findings::uncoalesced_access, traffic},
    {"divergent_gather", findings::divergent_gather, traffic},
    {"repeated_loads", findings::repeated_loads, traffic},
    {"narrow_accesses", findings::narrow_accesses, traffic},
    {"tensor_cores_unused",
     findings::tensor_cores_unused,
     {"fadd", "fmul", "ffma", "dram_read", "dram_write"}},
    {"unaligned_product", findings::unaligned_product, {"tensor_pipe_pct"}},
    {"bank_conflicts",
     findings::bank_conflicts,
     {"stall_selected", "shared_conflicts", "shared_loads", "shared_load_bytes",
      "shared_load_wavefronts", "shared_stores", "shared_store_bytes", "shared_store_wavefronts",
      "l1_wavefronts"}},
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
    {"expensive_arithmetic", findings::expensive_arithmetic, {}, false, true},
    {"atomic_contention",
     findings::atomic_contention,
     {"l2_atomic_max_pct", "l2_atomic_mean_pct", "l2_atomic_sectors", "l2_reduction_sectors",
      "l2_sectors", "shared_atomics", "shared_swaps", "shared_atomic_bytes",
      "shared_atomic_wavefronts", "shared_loads", "shared_stores", "global_requests",
      "local_requests", "instructions", "l1_wavefronts"}},
};

/// Why one of the roles has no value; empty when all have one.
std::string_view first_gap(const Readings& counters, const RoleNames& roles) {
  for (const auto role : roles) {
    if (const Value value = counters[role]; !value.known()) return value.why();
  }
  return {};
}

/// Why the launch's instructions do not tell all that they could; empty when they do.
std::string_view gap_in_instructions(const Launch& launch) {
  if (!launch.instruction_mix.empty()) return "";
  for (const char* path : {"instructions.counts", "instructions.text", "source"}) {
    if (const auto why = launch.unknown.find(path); why != launch.unknown.end()) return why->second;
  }
  return needs_source;
}

/// Says why a finding lacks its line or its estimate.
void explain_gaps(const Subject& subject) {
  for (const Finding& finding : subject.launch.findings) {
    if (!finding.source) {
      const auto known = subject.launch.unknown.find("source");
      subject.explain("findings.source",
                      known != subject.launch.unknown.end() ? known->second : needs_source);
    }
    if (finding.estimated_speedup) continue;
    for (const char* path : {"findings.estimated_speedup", "findings.speedup_range"})
      subject.explain(path, "the counters do not bound what this repair gains");
  }
}

}  // namespace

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
    } else if (rule.reads_instructions && !gap_in_instructions(launch).empty()) {
      subject.explain("findings." + rule.id, gap_in_instructions(launch));
    }
  }
  findings::address_to_reader(launch);
  explain_gaps(subject);
  std::ranges::stable_sort(launch.findings, std::greater(), &Finding::estimated_speedup);
}

}  // namespace kanalyze::analysis
