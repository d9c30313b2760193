#pragma once

#include <vector>

#include "launch/process_capture.hpp"

namespace kanalyze::launch {

/// Application replay: joins the runs of the program into one. Launches are matched by rank, name,
/// shape and instance; one that any run lacks becomes skipped, with the code "run_differs".
/// When the last run was `cut_short`, what it did not reach is lost rather than different.
Captures combine_runs(std::vector<Captures> runs, bool cut_short);

}  // namespace kanalyze::launch
