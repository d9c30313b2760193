#include "inject/probes/counters/collect/watchdog.hpp"

#include <fmt/format.h>

#include "base/threads.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::inject {

void Watchdog::arm(std::int64_t kernel) {
  std::call_once(started_, [this] { quiet_thread([this] { watch(); }).detach(); });
  note_progress();
  kernel_ = kernel;
  ticks_ = 0;
  armed_ = true;
}

void Watchdog::watch() {
  constexpr std::chrono::duration<double> tick(0.1);
  while (!armed_ || static_cast<double>(ticks_++) * tick.count() <= limit_s_ * stretch_)
    std::this_thread::sleep_for(tick);
  output_.stop(
      {Code("replay_stuck"),
       fmt::format(
           "A kernel did not finish within {} s when it was run alone. If it waits for a host "
           "thread, use --replay-mode application. If it waits for other GPU work, leave it out "
           "with -k. Unselected kernels run undisturbed under --replay-mode kernel. If it is only "
           "slow, raise --replay-timeout.",
           limit_s_ * stretch_),
       kernel_.load()},
      exit_status::timed_out);
}

}  // namespace kanalyze::inject
