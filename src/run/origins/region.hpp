#pragma once

#include "journal/reader.hpp"

namespace kanalyze::run {

/// Narrows a run of `trace_of` to the region that its journals mark, if they mark one. That is the
/// time in which the host was inside it or the GPU did its work, less the time in which the GPU did
/// only other work. Returns false when the region has no GPU work.
///
/// Events that describe a state, such as memory, are kept and moved into the run's new span. A
/// kernel's `amount` becomes its instance, which counts the launches outside too.
bool keep_region(activity::Run& run, const journal::Journals& journals);

}  // namespace kanalyze::run
