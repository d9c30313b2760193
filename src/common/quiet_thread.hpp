#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace kanalyze {

/// Starts a thread that never receives the signals meant for the rest of the process.
template <class Work>
std::thread quiet_thread(Work&& work) {
  struct Blocked {
    sigset_t before{};
    Blocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  return std::thread(std::forward<Work>(work));
}

}  // namespace kanalyze
