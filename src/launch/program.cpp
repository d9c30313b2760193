#include "launch/program.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/descriptor.hpp"
#include "kanalyze/error.hpp"
#include "launch/signals.hpp"

namespace kanalyze::launch {
namespace {

std::vector<std::string> whole_environment(const Environment& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!added.contains(std::string(*entry, std::strcspn(*entry, "="))))
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : added) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::string how_to_start(const std::string& file) {
  if (file.ends_with(".json")) return " To show a report, run 'kanalyze report " + file + "'.";
  if (file.ends_with(".py")) return " Name its interpreter: 'python " + file + "'.";
  return "";
}

Error cannot_start(const std::string& name, int cause) {
  std::error_code ignored;
  const bool is_file = std::filesystem::is_regular_file(name, ignored);
  const bool searched = name.find('/') == std::string::npos;
  const auto error = [&](const std::string& why, int status) {
    return Error(fmt::format("cannot run '{}': {}", name, why), status);
  };
  const std::string advice = is_file ? how_to_start(name) : "";
  const auto hint_or = [&](const std::string& usual) { return advice.empty() ? usual : advice; };
  if (cause != ENOENT && cause != ENOTDIR) {
    const std::string hint =
        cause == EACCES && is_file ? hint_or(" Make it executable with chmod +x.") : "";
    return error(std::filesystem::is_directory(name, ignored)
                     ? "it is a folder."
                     : fmt::format("{}.{}", std::strerror(cause), hint),
                 exit_status::not_executable);
  }
  if (searched) {
    return error("it is not in PATH." + (is_file ? hint_or(" Did you mean './" + name + "'?") : ""),
                 exit_status::not_found);
  }
  return is_file ? error("its interpreter or loader is missing. Check its #! line.",
                         exit_status::not_executable)
                 : error("there is no such file.", exit_status::not_found);
}

}  // namespace

std::vector<char*> exec_list(std::vector<std::string>& words) {
  std::vector<char*> list(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) list[i] = words[i].data();
  return list;
}

pid_t start(const Program& program, const Signals& signals) {
  auto words = program.command;
  auto entries = whole_environment(program.environment);
  const auto argv = exec_list(words);
  const auto envp = exec_list(entries);

  // A successful exec closes the pipe; a failed one sends its errno.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw cannot_start(words.front(), errno);
  const Descriptor reader(ends[0]);
  const pid_t child = fork();
  int cause = errno;
  if (child == 0) {
    const std::array streams = {program.input, program.output, program.errors};
    for (int target = 0; target < 3; ++target) {
      if (streams[target] >= 0) dup2(streams[target], target);
    }
    signals.restore();
    execvpe(argv[0], argv.data(), envp.data());
    cause = errno;
    _exit(write(ends[1], &cause, sizeof cause) > 0 ? 0 : exit_status::not_executable);
  }
  close(ends[1]);
  if (child > 0) {
    if (TEMP_FAILURE_RETRY(read(reader.get(), &cause, sizeof cause)) <= 0) return child;
    waitpid(child, nullptr, 0);
  }
  throw cannot_start(words.front(), cause);
}

}  // namespace kanalyze::launch
