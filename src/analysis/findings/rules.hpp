// One function a finding. Each may assume the counters that the table in findings.cpp lists for it.
#pragma once

#include <optional>

#include "analysis/steps.hpp"

namespace kanalyze::analysis::findings {

/// A finding without its id, or nothing when the kernel does not have the flaw.
using Result = std::optional<Finding>;

// Empty SMs and warp slots.
Result small_grid(const Subject& subject);
Result tail_effect(const Subject& subject);
Result low_occupancy(const Subject& subject);
Result small_blocks(const Subject& subject);
Result barrier_waits(const Subject& subject);

// Needless work for the memory system.
Result bank_conflicts(const Subject& subject);
Result register_spills(const Subject& subject);
Result atomic_contention(const Subject& subject);

// The pattern of global accesses.
Result uncoalesced_access(const Subject& subject);
Result divergent_gather(const Subject& subject);
Result repeated_loads(const Subject& subject);
Result narrow_accesses(const Subject& subject);

// Needless work for the SM's pipes.
Result divergence(const Subject& subject);
Result accidental_fp64(const Subject& subject);
Result expensive_arithmetic(const Subject& subject);

// Matrix products.
Result tensor_cores_unused(const Subject& subject);
Result unaligned_product(const Subject& subject);

}  // namespace kanalyze::analysis::findings
