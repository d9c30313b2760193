#include <fcntl.h>

#include <iostream>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/in_process.hpp"
#include "cli/profile.hpp"
#include "kanalyze/error.hpp"
#include "launch/messages.hpp"

namespace {

using namespace kanalyze;

/// Else a file that we open could become stderr, and take in our messages. The program still finds
/// these streams closed.
void occupy_closed_streams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

int dispatch(const std::vector<std::string>& words) try {
  if (!words.empty() && words.front() == "--in-process")
    return cli::in_process({words.begin() + 1, words.end()});
  for (const auto& command : cli::commands()) {
    if (!words.empty() && words.front() == command.name) {
      return command.run({words.begin() + 1, words.end()});
    }
  }
  return cli::profile(words);
} catch (const cli::HelpShown&) {
  return exit_status::ok;
}

}  // namespace

int main(int argc, char** argv) try {
  occupy_closed_streams();
  const int status = dispatch({argv + 1, argv + argc});
  if (!std::cout.flush()) throw Error("cannot write to stdout. Is its disk full?");
  return status;
} catch (const Error& error) {
  launch::say(error.what());
  return error.status();
} catch (const std::exception& error) {
  launch::say(error.what());
  return exit_status::bad_input;
}
