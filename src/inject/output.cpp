#include "inject/output.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

namespace kanalyze::inject {

bool Output::is_new(const std::string& code) {
  const std::scoped_lock lock(mutex_);
  return codes_.insert(code).second;
}

void Output::warn(const std::string& code, const std::string& message) {
  if (is_new(code)) write(capture::Notice{code, message});
}

void Output::fail(const std::string& code, const std::string& message) {
  if (is_new(code)) write(capture::Failure{code, message});
}

void Output::stop(const capture::Stop& reason, int status) {
  // What the program has printed so far is its own, and should arrive.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  write(reason);
  for (;;) syscall(SYS_exit_group, status);  // Not _exit, which the shim would bring back to us.
}

}  // namespace kanalyze::inject
