#pragma once

#include "kanalyze/activity.hpp"

namespace kanalyze::analysis {

/// A dependent launch starts while the kernel before it on its stream still runs, and then waits
/// for it. In the run that this returns, it starts when that kernel ends.
activity::Run without_early_starts(activity::Run run);

}  // namespace kanalyze::analysis
