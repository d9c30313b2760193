// What `tune` tries.
#pragma once

#include "run/saved/rerun.hpp"

namespace kanalyze::run {

struct Trials {
  std::vector<Trial> list;
  std::vector<std::string> left_out;  ///< A sentence for each kind that cannot be tried.
};

/// The changes that need no edit of the kernel's body.
Trials standard_trials(Workshop& workshop);

/// Those of a TOML file. One whose code is of no use is kept, with that as its failure. Throws
/// Error for a mistake in the file.
Trials trials_in(const std::filesystem::path& path, Workshop& workshop,
                 const std::vector<std::string>& nvcc_flags);

}  // namespace kanalyze::run
