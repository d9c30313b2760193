#pragma once

#include <cmath>
#include <deque>
#include <vector>

#include "kanalyze/journal.hpp"
#include "replay/guard.hpp"
#include "replay/pinned.hpp"
#include "replay/snapshot.hpp"

namespace kanalyze::replay {

/// The pinned memory of the steps from `first` up to `last`.
struct PinnedSteps {
  std::size_t first = 0, last = 0;
  PinnedWords words;
};

/// Runs a closed window once for each counter pass, then puts the program's memory back.
class Replayer {
 public:
  struct Record {
    const std::vector<Step>& steps;
    const std::vector<Span>& left_in_l2;
    Snapshot& snapshot;
    std::deque<PinnedSteps>& pinned;
    Guard& guard;
  };
  struct Outcome {
    std::vector<journal::Measured> results;
    /// Why the other selected launches have no result.
    std::optional<Refusal> failure;
    bool matched = true;  ///< Every pass ended in the state that the program had reached.
  };

  Replayer(Gpu& gpu, Meter& meter, const Settings& settings, const Record& record)
      : gpu_(gpu),
        meter_(meter),
        settings_(settings),
        record_(record),
        least_seconds_(record.steps.size(), INFINITY) {}

  /// With `persist`, what fails is tried again in ever smaller parts. Throws only Corruption.
  Outcome run(bool persist);

 private:
  /// Launches to measure together, by their steps. The steps from the first to the last run inside
  /// the passes. The others run outside them, where they cost no ranges.
  using Batch = std::vector<std::size_t>;

  [[nodiscard]] std::vector<Batch> batches(bool every_launch) const;
  [[nodiscard]] std::vector<std::size_t> ranges_of(const Batch& batch) const;
  [[nodiscard]] PinnedSteps* pinned_at(std::size_t step) const;
  bool try_to_measure(const Batch& batch);
  void measure_in_parts(const Batch& batch);
  int run_passes(const Batch& batch, bool measuring);
  Guard::HostWrites count_host_writes();
  void sample();
  /// The step from which kernels are no longer worth patching, and `why`.
  std::size_t end_of_counting(std::size_t first, std::string& why) const;
  void count_instructions();
  void rewind();
  void run_step(std::size_t step);
  void run_steps(std::size_t first, std::size_t last);
  void run_measured(std::size_t step);
  void restore();

  Gpu& gpu_;
  Meter& meter_;
  const Settings& settings_;
  Record record_;
  std::vector<double> least_seconds_;  ///< That each step took. `Gpu::run` waits for a kernel.
  Outcome outcome_;
  int failures_in_a_row_ = 0;
  bool inspected_ = true, restoring_ = false;
};

}  // namespace kanalyze::replay
