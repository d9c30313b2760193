#pragma once

#include <atomic>
#include <mutex>

#include "inject/output.hpp"

namespace kanalyze::inject {

/// Ends the process when a kernel under measurement does not finish. A running kernel cannot be
/// cancelled, and the program's memory cannot be restored under it.
class Watchdog {
 public:
  Watchdog(Output& output, double limit_s) : output_(output), limit_s_(limit_s) {}

  void arm(std::int64_t kernel);
  void disarm() { armed_ = false; }
  /// Multiplies the limit, until it is called again.
  void stretch(int factor) { stretch_ = factor; }
  /// A count that moves for as long as measuring gets on. `arm` moves it too.
  void note_progress() { ++progress_; }
  [[nodiscard]] std::int64_t progress() const { return progress_; }

 private:
  [[noreturn]] void watch();

  Output& output_;
  double limit_s_;
  std::once_flag started_;
  std::atomic<bool> armed_ = false;
  std::atomic<int> stretch_ = 1;
  /// Ticks since `arm`. Unlike a clock, they stand still while the process is suspended.
  std::atomic<std::int64_t> ticks_ = 0;
  std::atomic<std::int64_t> kernel_ = 0;
  std::atomic<std::int64_t> progress_ = 0;
};

}  // namespace kanalyze::inject
