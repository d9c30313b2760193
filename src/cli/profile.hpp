#pragma once

#include <string>
#include <vector>

namespace kanalyze::cli {

/// `kanalyze [options] program`: measures the program and returns the exit status.
int profile(const std::vector<std::string>& words);

}  // namespace kanalyze::cli
