#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace kanalyze::launch {

struct LiveProcess {
  pid_t pid = 0;
  std::string name;
  pid_t parent = 0;
};

/// The living descendants of this process, parents first, without those in `except` and their own.
std::vector<LiveProcess> descendants(const std::set<pid_t>& except = {});

/// Whether each of `processes`, parents first, is in `pids` or is an ancestor of one.
bool all_lead_to(const std::vector<LiveProcess>& processes, std::set<pid_t> pids);

/// Such as "python (pid 12), sleep (pid 14)"; a long list is cut short.
std::string describe(const std::vector<LiveProcess>& processes);

}  // namespace kanalyze::launch
