#include "inject/collect/watchdog.hpp"

#include <fmt/format.h>

#include "common/quiet_thread.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::inject {

void Watchdog::arm(std::int64_t kernel) {
  std::call_once(started_, [this] { quiet_thread([this] { watch(); }).detach(); });
  kernel_ = kernel;
  constexpr double a_year_s = 365.0 * 24 * 3600;  // Longer would overflow the clock.
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                 std::chrono::duration<double>(std::min(limit_s_, a_year_s)));
}

void Watchdog::watch() {
  while (Clock::now() < deadline_.load())
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  output_.stop(
      {"replay_stuck",
       fmt::format("A kernel did not finish within {} s while it was being measured. It may be "
                   "waiting for the host or for another kernel: use --replay-mode application, or "
                   "leave it out with -k. If it is only slow, raise --replay-timeout.",
                   limit_s_),
       kernel_.load()},
      exit_status::timed_out);
}

}  // namespace kanalyze::inject
