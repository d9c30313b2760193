// The pattern of a kernel's global accesses, as several rules need it.
#pragma once

#include "analysis/findings/model.hpp"

namespace kanalyze::analysis::findings {

/// Lowers the loads of L2 and DRAM for an L1 that handles `removed` sectors fewer and still needs
/// `needed`. What L1 absorbed never reached them, so neither falls below what is needed.
void shed_traffic(const Readings& counters, Value removed, Value needed, Loads& loads);

/// The sectors that the global accesses would touch if each warp's were adjacent.
Value needed_sectors(const Readings& counters);
/// Whether they touch notably more. False when the set lacks the counters.
bool is_scattered(const Subject& subject);
/// The loads that would be left with adjacent accesses. Only for a scattered kernel.
Loads coalesced_loads(const Subject& subject);
/// Whether warps run partly empty while they wait for scattered loads.
bool is_divergent_gather(const Subject& subject);

}  // namespace kanalyze::analysis::findings
