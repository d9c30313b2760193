// --top: a survey, and the heaviest kernels measured in a later step or in a second run.
#pragma once

#include <cstdint>

#include "run/outcome.hpp"
#include "run/runner.hpp"

namespace kanalyze::run {

/// The representative instances of the `count` heaviest kernels that -k accepts, by mangled name.
/// Where the survey has found a step, its kernels come first.
std::map<std::string, std::vector<std::int64_t>> heaviest_launches(
    const Survey& survey, const std::vector<std::string>& patterns, std::int64_t count);

/// Moves a survey's results into the report of the run that measured `plan`, and ranks the gains.
void join_runs(Report& measured, Report surveyed, const Plan& plan);

/// For a job whose options have `top`.
/// Only the survey's outcome when that run fails. Throws Error when the program cannot be started.
Outcome run_top(launch::Supervisor& supervisor, Job job);

}  // namespace kanalyze::run
