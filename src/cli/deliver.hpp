#pragma once

#include "launch/outcome.hpp"
#include "launch/output_file.hpp"

namespace kanalyze::cli {

/// Analyses and saves a run's report, shows it on stderr, and returns the exit status.
int deliver(launch::Outcome outcome, const launch::OutputFile& output, bool quiet);

}  // namespace kanalyze::cli
