#include "launch/tool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/descriptor.hpp"
#include "kanalyze/error.hpp"
#include "launch/program.hpp"

namespace kanalyze::launch {
namespace {

/// Returns the error number, or 0.
int spawn(std::vector<std::string>& command, int output, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  const auto argv = exec_list(command);
  const int cause = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return cause;
}

/// False when the time ran out before the end.
bool read_all(int input, std::chrono::seconds patience, std::string& text) {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + patience;
  std::array<char, 65536> buffer{};
  for (pollfd waiting{.fd = input, .events = POLLIN}; steady_clock::now() < deadline;) {
    if (poll(&waiting, 1, 100) <= 0) continue;
    const ssize_t count = TEMP_FAILURE_RETRY(read(input, buffer.data(), buffer.size()));
    if (count <= 0) return true;
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return false;
}

}  // namespace

std::string output_of(std::vector<std::string> command, std::chrono::seconds patience) {
  const auto failure = [&](std::string_view why) {
    return Error(fmt::format("{} {}.", command.front(), why));
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw failure("could not be given a pipe");
  const Descriptor reader(ends[0]);
  pid_t child = 0;
  const int cause = spawn(command, Descriptor(ends[1]).get(), child);
  if (cause != 0) throw failure(fmt::format("did not start ({})", std::strerror(cause)));
  std::string text;
  const bool in_time = read_all(reader.get(), patience, text);
  if (!in_time) kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!in_time) throw failure(fmt::format("took over {} s", patience.count()));
  if (status != 0) throw failure("failed");
  return text;
}

}  // namespace kanalyze::launch
