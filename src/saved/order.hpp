// What the command asks of the replayer, a process of its own, and what that answers.
#pragma once

#include <filesystem>

#include "kanalyze/report.hpp"
#include "saved/values.hpp"

namespace kanalyze::saved {

/// The saved launch with some changes. What is empty stays as it was saved.
struct Candidate {
  std::string code;  ///< The path of a module.
  std::string mangled;
  std::optional<Dim3> grid, block;
  std::optional<std::int64_t> dynamic_shared_bytes;
  std::optional<int> carve_out_pct;
  /// Another candidate that it also has to beat: the same code, compiled again with no change.
  std::optional<std::size_t> control;
  std::optional<std::string> failure;  ///< It has ended an earlier replayer, and is left out.
  KANALYZE_FIELDS(code, mangled, grid, block, dynamic_shared_bytes, carve_out_pct, control, failure)
};

struct Order {
  std::string file;
  int device = 0;
  std::vector<Candidate> candidates;  ///< The first has no changes.
  Tolerance tolerance;
  bool cold_cache = true;
  std::optional<double> timeout_s;  ///< For one run of a kernel.
  bool confirms_gains = false;      ///< By timing the faster candidates once more.
  /// So many candidates, from the first on, run once between cuProfilerStart and cuProfilerStop.
  std::size_t measured = 0;
  /// Takes the addresses before the context can, for when they were not free after it.
  bool reserves_first = false;
  KANALYZE_FIELDS(file, device, candidates, tolerance, cold_cache, timeout_s, confirms_gains,
                  measured, reserves_first)
};

/// What became of a candidate.
struct Attempt {
  RerunVariant result;
  bool varies = false;
  std::int64_t runs = 0;
  KANALYZE_FIELDS(result, varies, runs)
};

struct Answer {
  Device device;
  std::vector<Attempt> attempts;
  std::vector<Warning> warnings;
  bool timed = false;  ///< Only the counters were still to come.

  // Why the replayer stopped early, if it did.
  std::optional<std::string> error;
  int status = 0;
  std::optional<std::size_t> culprit;  ///< The candidate that crashed or hung.
  bool address_taken = false;          ///< Another process may well find it free.
  KANALYZE_FIELDS(device, attempts, warnings, timed, error, status, culprit, address_taken)
};

void write_order(const Order& order, const std::filesystem::path& folder);
Order read_order(const std::filesystem::path& folder);
void write_answer(const Answer& answer, const std::filesystem::path& folder);
/// Removes it. Nothing when there is none.
std::optional<Answer> take_answer(const std::filesystem::path& folder);

}  // namespace kanalyze::saved
