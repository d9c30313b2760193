#pragma once

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

namespace kanalyze {

/// The kernel's number for this thread. glibc has gettid() only from 2.30 on, and RHEL 8 has 2.28.
inline pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

/// Takes the mutex, or gives up. For a signal handler, whose own thread may be holding it.
[[nodiscard]] inline bool lock_within(std::mutex& mutex, int most_ms) {
  for (int ms = 0; !mutex.try_lock(); ++ms) {
    if (ms == most_ms) return false;
    usleep(1000);
  }
  return true;
}

/// Our waits and writes are cancellation points that the program's own call does not have.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

/// Tells our threads, and CUPTI's, from the program's.
inline constexpr const char* quiet_thread_name = "kanalyze";

/// Threads that are started in this scope inherit our name, and receive no signals.
class QuietScope {
 public:
  QuietScope() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &signals_);
    prctl(PR_GET_NAME, name_.data());
    prctl(PR_SET_NAME, quiet_thread_name);
  }
  QuietScope(const QuietScope&) = delete;
  QuietScope& operator=(const QuietScope&) = delete;
  ~QuietScope() {
    prctl(PR_SET_NAME, name_.data());
    pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
  }

 private:
  sigset_t signals_{};
  std::array<char, 16> name_{};
};

/// Starts a thread that never receives the signals meant for the rest of the process.
template <class Work>
std::thread quiet_thread(Work&& work) {
  const QuietScope quiet;
  return std::thread(std::forward<Work>(work));
}

}  // namespace kanalyze
