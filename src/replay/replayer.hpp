#pragma once

#include <vector>

#include "kanalyze/capture.hpp"
#include "replay/pinned.hpp"
#include "replay/snapshot.hpp"

namespace kanalyze::replay {

/// Runs a closed window once for each counter pass, then puts the program's memory back.
class Replayer {
 public:
  struct Record {
    const std::vector<Step>& steps;
    const std::vector<Span>& left_in_l2;
    Snapshot& snapshot;
    PinnedWords& pinned;
    PinnedWatch& watch;
  };
  struct Outcome {
    std::vector<capture::Measured> results;
    std::optional<Refusal> failure;
    std::vector<Address> hidden_writes;  ///< Pinned regions; the results then are not valid.
  };

  Replayer(Gpu& gpu, Meter& meter, const Settings& settings, const Record& record)
      : gpu_(gpu), meter_(meter), settings_(settings), record_(record) {}

  /// Throws only Corruption.
  Outcome run();

 private:
  /// Steps that run inside the passes. The others run outside them, where they cost no ranges.
  struct Batch {
    std::size_t first = 0, last = 0;
    std::size_t ranges = 0;
    std::vector<std::size_t> selected_ranges;
    std::vector<std::int64_t> sequences;
  };

  [[nodiscard]] std::vector<Batch> batches() const;
  void measure(const Batch& batch);
  void sample();
  void run_step(std::size_t step);
  void run_steps(std::size_t first, std::size_t last);
  void run_measured(std::size_t step);
  void inspect();
  void restore();

  Gpu& gpu_;
  Meter& meter_;
  const Settings& settings_;
  Record record_;
  Outcome outcome_;
  std::optional<bool> matched_;
  bool pinned_matched_ = true, restoring_ = false;
};

}  // namespace kanalyze::replay
