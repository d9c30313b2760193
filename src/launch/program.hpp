#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "launch/environment.hpp"

namespace kanalyze::launch {

class Signals;

struct Program {
  std::vector<std::string> command;
  Environment environment;
  /// Descriptors to use as stdin, stdout and stderr; -1 shares ours.
  int input = -1, output = -1, errors = -1;
};

/// The form in which exec takes arguments or an environment.
std::vector<char*> exec_list(std::vector<std::string>& words);

/// Starts the program in our process group, so that the terminal treats it as if it ran alone.
/// Throws Error with the status "not found" or "not executable".
pid_t start(const Program& program, const Signals& signals);

}  // namespace kanalyze::launch
