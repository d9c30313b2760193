#pragma once

#include "kanalyze/options.hpp"

namespace kanalyze {

/// Whether the options leave out a part of the run.
inline bool chooses_region(const Options& options) {
  return !options.nvtx_include.empty() || !options.nvtx_exclude.empty() ||
         !options.profile_from_start;
}

}  // namespace kanalyze
