// What the launcher tells the injected library.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/options.hpp"

namespace kanalyze {

/// The environment variable that holds the path of the plan's JSON file.
inline constexpr const char* plan_variable = "KANALYZE_PLAN";

/// One quantity to collect, under the first of its names that the chip knows.
struct CounterRequest {
  std::string role;  ///< The name that analysis knows it by; empty for the user's own counters.
  std::vector<std::string> names;
  KANALYZE_FIELDS(role, names)
};

struct CounterSet {
  std::string name, description;
  /// Keep only the counters that fit one pass, earlier ones first, so that nothing is replayed.
  bool one_pass = false;
  std::vector<CounterRequest> counters;
  /// The roles that are not collected on a chip, by its name.
  std::map<std::string, std::vector<std::string>> leave_out;
  KANALYZE_FIELDS(name, description, one_pass, counters, leave_out)
};

struct Plan {
  Options options;
  CounterSet set;
  /// Each process appends to a journal of its own here.
  std::string capture_directory;
  /// Application replay: the pass of this run, from 0, and a folder that lasts over all the runs.
  int application_pass = 0;
  std::string state_directory;
  /// When not empty, only these launches are selected: instance numbers by mangled name.
  std::map<std::string, std::vector<std::int64_t>> instances;
  /// The probes to start.
  bool counters = true, trace = false, origins = false;
  /// The counters probe selects nothing until the launcher sends `instances`, during the run.
  bool await_instances = false;
  /// When not empty, the selected launch is saved to this file instead of being measured.
  std::string save_path;
  bool save_all_memory = false;  ///< Also memory that no visible pointer leads to.
  KANALYZE_FIELDS(options, set, capture_directory, application_pass, state_directory, instances,
                  counters, trace, origins, await_instances, save_path, save_all_memory)
};

}  // namespace kanalyze
