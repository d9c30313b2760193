// The options of `kanalyze [options] program`.
#pragma once

#include <vector>

#include "cli/arguments.hpp"
#include "cli/output_file.hpp"
#include "kanalyze/plan.hpp"

namespace kanalyze::cli {

Syntax profile_syntax();

/// The options and counters that `arguments` ask for. Throws Error for any that cannot work.
Plan plan_from(const Arguments& arguments);

/// The options that choose a part of the run, and --origins.
std::vector<Option> region_options();
void read_region(const Arguments& arguments, Plan& plan);

/// -o and -f, for every command that writes a report.
std::vector<Option> output_options();
OutputFile reserve_output(const Arguments& arguments);

/// The folder of --keep-captures, created; empty without that option.
std::filesystem::path journal_folder(const Arguments& arguments);

/// A time limit, which must be more than 0 seconds.
std::optional<double> seconds(const Arguments& arguments, std::string_view name);

}  // namespace kanalyze::cli
