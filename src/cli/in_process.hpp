#pragma once

#include <string>
#include <vector>

namespace kanalyze::cli {

/// The two halves of Python's kanalyze.measure, around the library that it loads. They are not for
/// people, so they are in no list of commands.
///
///   kanalyze --in-process plan [options] FOLDER     writes the plan, and prints the library's path
///   kanalyze --in-process report [options] FOLDER   turns the journal there into a report
int in_process(const std::vector<std::string>& words);

}  // namespace kanalyze::cli
