// Runs a saved launch, as it is or with changes, and builds the report.
#pragma once

#include "run/outcome.hpp"
#include "run/saved/change.hpp"

namespace kanalyze::run {

struct RerunJob {
  std::vector<std::string> command;  ///< For the report.
  /// How to measure counters, unless `plan.counters` is off.
  Plan plan;
  saved::Order order;  ///< Its file and its candidates are filled in.
  std::filesystem::path keep_journals;
};

/// One change for `tune` to try.
struct Trial {
  std::string name;
  std::optional<std::string> edit;
  saved::Candidate candidate;
  std::vector<std::string> findings;  ///< Those whose advice it follows.
};

// Their reports are analysed, and have one launch. They throw Error when that cannot run.

/// Of the changed launch, or else the saved one.
Outcome rerun(Workshop& workshop, RerunJob job, const Change& change);
/// Of the saved launch. A trial's control counts from 1.
Outcome tune(Workshop& workshop, RerunJob job, const std::vector<Trial>& trials);

}  // namespace kanalyze::run
