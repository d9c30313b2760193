// Carries out an order: checks each candidate's results, times all in turns, and lets the injected
// library measure some.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "rerun/addresses.hpp"
#include "rerun/kernel.hpp"
#include "rerun/memory.hpp"
#include "rerun/stopwatch.hpp"

namespace kanalyze::rerun {

/// A candidate has crashed or hung, and nothing more can run in this process.
struct Fatal : Error {
  Fatal(std::size_t candidate, const std::string& message, int status)
      : Error(message, status), culprit(candidate) {}
  std::size_t culprit;
};

class Session {
 public:
  /// Starts CUDA and loads the memory. The findings go to `answer`.
  Session(const saved::Order& order, const saved::Reader& file, saved::Answer& answer);

  void load_kernels();
  void check_results();
  void time_kernels();
  void run_for_counters();

 private:
  using Times = std::map<std::size_t, std::vector<double>>;

  [[nodiscard]] std::vector<std::size_t> working() const;
  void prepare(std::size_t candidate);
  /// Runs it once, and returns the seconds that the host waited.
  double run(std::size_t candidate);
  saved::Difference check(std::size_t candidate);
  [[nodiscard]] ResultDifference describe(const saved::Difference& difference) const;
  Times time_in_turns(const std::vector<std::size_t>& candidates, Stopwatch& stopwatch);
  /// Returns the candidates that are faster beyond noise.
  std::vector<std::size_t> note_times(const Times& times);

  const saved::Order& order_;
  const saved::Reader& file_;
  saved::Answer& answer_;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  std::optional<Memory> memory_;
  std::optional<device::L2Reader> cache_;
  std::vector<std::unique_ptr<Kernel>> kernels_;  ///< Null for those that have failed.
  double limit_s_ = 0;
};

}  // namespace kanalyze::rerun
