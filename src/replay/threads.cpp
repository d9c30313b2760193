#include "replay/threads.hpp"

#include <filesystem>
#include <fstream>
#include <string>

#include "common/thread_id.hpp"

namespace kanalyze::replay {

std::set<pid_t> other_running_threads() {
  std::set<pid_t> running;
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    // "id (name) state ...", where the name may itself hold brackets.
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    const auto name_end = line.rfind(')');
    if (name_end != std::string::npos && line.compare(name_end, 3, ") R") == 0) {
      running.insert(std::stoi(line));
    }
  }
  running.erase(thread_id());
  return running;
}

}  // namespace kanalyze::replay
