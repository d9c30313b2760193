#include "journal/name_service.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "kanalyze/error.hpp"

namespace kanalyze::journal {

Descriptor open_socket(const std::filesystem::path& directory, decltype(&connect) attach) {
  // A socket's path holds about 100 bytes, so name the folder by descriptor.
  const Descriptor folder(open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  sockaddr_un address{.sun_family = AF_UNIX};
  ("/proc/self/fd/" + std::to_string(folder.get()) + "/names.socket")
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor result(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (TEMP_FAILURE_RETRY(
          attach(result.get(), reinterpret_cast<sockaddr*>(&address), sizeof address)) != 0) {
    throw Error("cannot use a socket in " + directory.string() + " (" + std::strerror(errno) +
                "). Set TMPDIR to a local folder.");
  }
  return result;
}

bool name_matches(const std::filesystem::path& directory, const std::string& mangled) {
  const Descriptor server = open_socket(directory, &connect);
  for (std::string_view rest = mangled; !rest.empty();) {
    const auto sent =
        TEMP_FAILURE_RETRY(send(server.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) break;
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  shutdown(server.get(), SHUT_WR);
  char answer = 0;
  if (TEMP_FAILURE_RETRY(read(server.get(), &answer, 1)) != 1) {
    throw Error("the launcher no longer answers, so no further kernel is selected.");
  }
  return answer == 'y';
}

bool pattern_finds(const std::filesystem::path& directory, const std::string& pattern,
                   const std::string& text) {
  return name_matches(directory, pattern + '\0' + text);
}

void wait_to_be_ended(const std::filesystem::path& directory) {
  // A filter behind a pipe writes its last lines only at the end of its input.
  if (const Descriptor nowhere{open("/dev/null", O_WRONLY | O_CLOEXEC)}) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
  }
  // The program's own handler might use CUDA, and would wait for this thread.
  std::signal(SIGTERM, SIG_DFL);
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &term, nullptr);
  for (;;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    try {
      open_socket(directory, &connect);
    } catch (const Error&) {
      std::raise(SIGTERM);
      std::raise(SIGKILL);  // Another thread has set a handler again.
    }
  }
}

}  // namespace kanalyze::journal
