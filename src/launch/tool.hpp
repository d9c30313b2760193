// Runs a helper program, such as one of the CUDA toolkit's.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace kanalyze::launch {

/// What the command prints on stdout. It gets no input, and its stderr is dropped. Throws Error
/// unless it succeeds in time. For any thread.
std::string output_of(std::vector<std::string> command, std::chrono::seconds patience);

}  // namespace kanalyze::launch
