#include "inject/host_memory.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace kanalyze::inject {
namespace {

namespace fs = std::filesystem;

std::optional<std::size_t> number_in(const fs::path& file) {
  std::size_t number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

std::size_t available_on_machine() {
  std::ifstream info("/proc/meminfo");
  std::size_t kibibytes = 0;
  for (std::string word; info >> word;) {
    if (word == "MemAvailable:") info >> kibibytes;
  }
  return kibibytes * 1024;
}

/// The tightest limit of a control group or its parents. Slurm and containers set these.
std::size_t limit_of_group(const fs::path& root, fs::path group, const char* file) {
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  for (group = group.relative_path();; group = group.parent_path()) {
    limit = std::min(limit, number_in(root / group / file).value_or(limit));
    if (group.empty()) return limit;
  }
}

}  // namespace

std::size_t available_host_bytes() {
  std::size_t bytes = available_on_machine();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.rfind(':') + 1);
    if (line.starts_with("0::")) {
      bytes = std::min(bytes, limit_of_group("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      bytes =
          std::min(bytes, limit_of_group("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

}  // namespace kanalyze::inject
