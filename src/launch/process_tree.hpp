#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace kanalyze::launch {

struct LiveProcess {
  pid_t pid = 0;
  std::string name;
};

/// The living descendants of this process, parents first, without those in `except` and their own.
std::vector<LiveProcess> descendants(const std::set<pid_t>& except = {});

/// Whether it is blocked until a child ends, as a shell is. False where Linux does not tell.
bool waits_for_child(pid_t pid);

/// Such as "python (pid 12), sleep (pid 14)"; a long list is cut short.
std::string describe(const std::vector<LiveProcess>& processes);

}  // namespace kanalyze::launch
