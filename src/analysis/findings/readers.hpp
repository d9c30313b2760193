#pragma once

#include "kanalyze/launch.hpp"

namespace kanalyze::analysis::findings {

/// Rules word their advice for the author of a CUDA C++ kernel. This rewords it for one who writes
/// Triton or only calls a library, and drops the findings that such a reader cannot act on.
void address_to_reader(Launch& launch);

}  // namespace kanalyze::analysis::findings
