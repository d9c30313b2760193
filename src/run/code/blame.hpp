#pragma once

#include <vector>

#include "kanalyze/source.hpp"
#include "run/code/listing.hpp"

namespace kanalyze::run {

/// A warp is sampled at the instruction that it cannot issue yet. This moves each such sample to
/// the load, barrier or operation that the warp was waiting for. `code` is parallel to `listing`.
void charge_to_causes(const Listing& listing, std::vector<Instruction>& code);

}  // namespace kanalyze::run
