#pragma once

#include <sys/types.h>

#include <set>

namespace kanalyze::replay {

/// This process's threads that are running or ready to at this moment, but for the caller.
std::set<pid_t> other_running_threads();

}  // namespace kanalyze::replay
