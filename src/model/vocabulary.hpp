// The words that analysis puts in reports, for code that checks a user's spelling of them.
#pragma once

#include <string>
#include <vector>

#include "kanalyze/launch.hpp"

namespace kanalyze {

inline const std::vector<std::string> verdict_bounds = {"latency", "compute", "memory"};

inline const std::vector<std::string> verdict_limiters = {
    "dram",    "l2",  "l1",       "tensor", "fp64", "fp32",       "fp16",          "integer",
    "special", "lsu", "constant", "issue",  "sm",   "small_grid", "low_occupancy", "stalls"};

inline const std::vector<std::string> finding_ids = {
    "small_grid",        "tail_effect",    "low_occupancy",    "uncoalesced_access",
    "bank_conflicts",    "divergence",     "register_spills",  "accidental_fp64",
    "atomic_contention", "repeated_loads", "narrow_accesses",  "expensive_arithmetic",
    "small_blocks",      "barrier_waits",  "divergent_gather", "tensor_cores_unused",
    "unaligned_product"};

inline const std::vector<std::string> occupancy_limiters = {"warps", "registers", "shared_memory",
                                                            "blocks", "other"};

inline constexpr std::string_view needs_source = "needs --source";

/// Whether a path under `unknown` is of something that --source records.
inline bool is_about_code(std::string_view path) {
  return path.starts_with("source") || path.starts_with("instructions");
}

/// Why the rule with this id could not judge the launch; empty when it could.
inline std::string why_unjudged(const Launch& launch, const std::string& id) {
  auto found = launch.unknown.find("findings." + id);
  if (found == launch.unknown.end()) found = launch.unknown.find("findings");
  return found != launch.unknown.end() ? found->second : "";
}

}  // namespace kanalyze
