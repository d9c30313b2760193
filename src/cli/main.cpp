#include <iostream>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/profile.hpp"
#include "kanalyze/error.hpp"
#include "launch/messages.hpp"

namespace {

using namespace kanalyze;

int dispatch(const std::vector<std::string>& words) try {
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
