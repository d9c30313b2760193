#pragma once

#include "journal/reader.hpp"
#include "kanalyze/report.hpp"

namespace kanalyze::run {

/// Takes a run of `trace_of` with its start and end settled. Narrows it to the region that the
/// user chose, gives its processes their origins, and makes its events refer to those. Returns
/// false, with a warning, when the region has no GPU work.
bool resolve_origins(activity::Run& run, const journal::Journals& journals, Report& report);

}  // namespace kanalyze::run
