#include "inject/output.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "capture/name_service.hpp"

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

void Output::write_last(const capture::Stop& reason) {
  // What the program has printed so far is its own, and should arrive.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  write(reason);
}

void Output::stop_at_limit() {
  write_last({"limit_reached", "The program was ended because -c was reached."});
  capture::wait_to_be_ended(directory_);
}

void Output::stop(const capture::Stop& reason, int status) {
  write_last(reason);
  for (;;) syscall(SYS_exit_group, status);  // Not _exit, which the shim would bring back to us.
}

}  // namespace kanalyze::inject
