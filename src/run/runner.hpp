// Runs the program under the injected library: once, or once a pass for application replay.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "journal/reader.hpp"
#include "kanalyze/plan.hpp"
#include "kanalyze/report.hpp"
#include "launch/repeated_streams.hpp"
#include "launch/scratch_directory.hpp"
#include "launch/supervisor.hpp"
#include "run/energy.hpp"
#include "run/sampling/session.hpp"

namespace kanalyze::run {

class StepChooser;

struct Job {
  std::vector<std::string> command;
  Plan plan;  ///< Its folders and its pass are filled in for each run.
  bool show_progress = true;
  /// When not empty, the journals and plans are copied to this folder.
  std::filesystem::path keep_journals;
  /// Set when other jobs run the program too, so that each gets the same input.
  launch::RepeatedStreams* streams = nullptr;
  /// Whether to sample the GPUs' counters during a traced run.
  bool sample = false;
  /// Answers the processes of a plan with `await_instances`.
  StepChooser* chooser = nullptr;
};

struct Recording {
  journal::Journals journals;
  /// Of the last run, with the status of the first run that failed.
  launch::Ending ending;
  std::string in_flight;  ///< After a timeout, the sentence that names the kernels.
  std::vector<Warning> warnings;
  /// Of a traced run, without the wait for what the program left running.
  std::int64_t start_ns = 0, end_ns = 0;
  EnergyReading energy_before, energy_after;
  Boards boards;
  std::optional<SampledRun> samples;
  std::unique_ptr<launch::ScratchDirectory> scratch;  ///< Holds the journals' files.
};

/// Throws Error when the program cannot be started.
Recording record_runs(launch::Supervisor& supervisor, const Job& job);

}  // namespace kanalyze::run
