// Runs the program, and has the injected library save one launch.
#pragma once

#include <filesystem>

#include "run/outcome.hpp"
#include "saved/index.hpp"

namespace kanalyze::run {

struct Saving {
  std::optional<saved::Index> index;  ///< Empty when nothing was saved.
  std::uint64_t file_bytes = 0;
  std::int64_t instance = 0;
  std::vector<Warning> warnings;  ///< They say why nothing was saved, too.
  int status = 0;
};

/// After any failure, an earlier file at `path` is intact.
Saving save_launch(launch::Supervisor& supervisor, Job job, const std::filesystem::path& path);

/// For a launch that changed no memory.
Warning no_results();

}  // namespace kanalyze::run
