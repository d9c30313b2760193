#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace kanalyze::test {

struct RunOptions {
  std::filesystem::path directory;  ///< The working directory, when not the test's own.
  std::map<std::string, std::string> environment;  ///< Added to the test's own.
  std::string input;
};

struct Outcome {
  int status = 0;  ///< 128 + n after signal n.
  std::string out, err;
};

/// Runs a program to its end.
Outcome run(const std::vector<std::string>& command, const RunOptions& options = {});

/// Runs the built `kanalyze` with these arguments.
Outcome run_kanalyze(std::vector<std::string> arguments, const RunOptions& options = {});

}  // namespace kanalyze::test
