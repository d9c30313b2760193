#pragma once

#include <memory>

#include "inject/core.hpp"
#include "inject/probes/origins/sites.hpp"

namespace kanalyze::inject {

/// Feeds `sites` with the program's calls and graph nodes. It must come before the other probes.
std::unique_ptr<Probe> origins_probe(Core& core, Sites& sites);

}  // namespace kanalyze::inject
