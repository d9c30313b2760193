// From captures to a report. Pure functions.
#pragma once

#include "kanalyze/report.hpp"
#include "launch/process_capture.hpp"

namespace kanalyze::launch {

/// Adds the devices, launches, unmeasured launches and warnings of `captures`, not yet analysed.
void assemble(Report& report, Captures captures);

/// The index of `device` in the report. Processes number GPUs differently, so the UUID decides.
int add_device(Report& report, const Device& device);

/// Adds a warning that the report does not have yet.
void add_warning(Report& report, Warning warning);

}  // namespace kanalyze::launch
