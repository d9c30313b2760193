// Runs the program under the injected library: once, or once a pass for application replay.
#pragma once

#include <string>
#include <vector>

#include "kanalyze/plan.hpp"
#include "kanalyze/report.hpp"
#include "launch/process_capture.hpp"
#include "launch/repeated_streams.hpp"
#include "launch/supervisor.hpp"

namespace kanalyze::launch {

struct Job {
  std::vector<std::string> command;
  Plan plan;  ///< Its folders and its pass are filled in for each run.
  bool show_progress = true;
  /// When not empty, the captures and plans are copied to this folder.
  std::filesystem::path keep_captures;
  /// Set when the program has run before, so that it gets the same input again.
  RepeatedStreams* streams = nullptr;
};

struct Recording {
  Captures captures;
  /// Of the last run, with the status of the first run that failed.
  Ending ending;
  std::string in_flight;  ///< After a timeout, the sentence that names the kernels.
  std::vector<Warning> warnings;
};

/// Throws Error when the program cannot be started.
Recording record_runs(Supervisor& supervisor, const Job& job);

}  // namespace kanalyze::launch
