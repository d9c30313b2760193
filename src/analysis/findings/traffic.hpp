// The pattern of a kernel's global accesses, as several rules need it.
#pragma once

#include "analysis/findings/model.hpp"

namespace kanalyze::analysis::findings {

/// Lowers the loads of L2 and DRAM for an L1 that handles `removed` sectors fewer and still needs
/// `needed`. What L1 absorbed never reached them, so neither falls below what is needed.
void shed_traffic(const Readings& counters, Value removed, Value needed, Loads& loads);

/// Scales the part of L1's load that is not shared memory's.
void scale_global_l1(const Readings& counters, double factor, Loads& loads);

/// Removes the fraction `removed` of the `requests`, and of the arithmetic on their addresses.
void drop_requests(const Readings& counters, Value requests, double removed, Loads& loads);

/// The fraction of the warps' time that they wait for global memory.
double global_waits(const Subject& subject);
/// The bytes that threads load and store, for each byte of DRAM's traffic.
Value dram_reuse(const Readings& counters);

/// The sectors that the global accesses would touch if each warp's were adjacent.
Value needed_sectors(const Readings& counters);
/// Whether they touch notably more. False when the set lacks the counters.
bool is_scattered(const Subject& subject);
/// The loads that would be left with adjacent accesses. Only for a scattered kernel.
Loads coalesced_loads(const Subject& subject);
/// The fraction of the warps' time that they would then save. Adjacent accesses shorten a wait only
/// as far as it is spent in the queues of L1 and L2.
double waits_saved_by_coalescing(const Subject& subject, const Loads& repaired);
Estimate gain_from_coalescing(const Subject& subject);
/// A finding with only the evidence of a scattered kernel, and its line.
Finding scatter_evidence(const Subject& subject);

/// Whether the accesses are scattered only because each thread takes up to 16 bytes in pieces.
bool takes_pieces(const Subject& subject);
/// Whether warps run partly empty while they wait for scattered loads.
bool is_divergent_gather(const Subject& subject);

}  // namespace kanalyze::analysis::findings
