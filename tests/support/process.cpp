#include "support/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>

#include "support/paths.hpp"

namespace kanalyze::test {
namespace {

void redirect(const std::string& path, int flags, int target) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0 || dup2(descriptor, target) < 0) _exit(126);
}

}  // namespace

Outcome run(const std::vector<std::string>& command, const RunOptions& options) {
  const TempDir streams;
  write_file(streams / "in", options.input);
  std::vector<std::string> words = command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (auto& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("fork failed");
  if (child == 0) {
    redirect(streams / "in", O_RDONLY, STDIN_FILENO);
    redirect(streams / "out", O_WRONLY | O_CREAT | O_APPEND, STDOUT_FILENO);
    redirect(streams / "err", O_WRONLY | O_CREAT | O_APPEND, STDERR_FILENO);
    for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);
    if (options.directory.empty() || chdir(options.directory.c_str()) == 0) {
      execvp(argv[0], argv.data());
    }
    _exit(127);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          read_file(streams / "out"), read_file(streams / "err")};
}

Outcome run_kanalyze(std::vector<std::string> arguments, const RunOptions& options) {
  arguments.insert(arguments.begin(), kanalyze_command());
  return run(arguments, options);
}

}  // namespace kanalyze::test
