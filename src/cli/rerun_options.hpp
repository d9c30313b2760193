// The options that `save`, `rerun` and `tune` share.
#pragma once

#include "cli/arguments.hpp"
#include "run/saved/rerun.hpp"

namespace kanalyze::cli {

/// Adds the options of `kanalyze PROGRAM` that have these long names.
void add_profile_options(Syntax& syntax, const std::vector<std::string>& names);

/// Adds those that say how to check, time and measure a saved launch, and where the report goes.
void add_rerun_options(Syntax& syntax, const std::string& default_set);
run::RerunJob rerun_job_from(const Arguments& arguments, const std::string& default_set);
std::vector<std::string> nvcc_flags_from(const Arguments& arguments);

/// `word`, in quotes if a shell needs them.
std::string shell_word(const std::string& word);

}  // namespace kanalyze::cli
