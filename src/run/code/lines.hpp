#pragma once

#include <string>
#include <vector>

#include "kanalyze/launch.hpp"
#include "run/code/listing.hpp"

namespace kanalyze::run {

/// A function that ran in a launch. `code` is parallel to `listing`.
struct RanFunction {
  std::string name;
  const Listing* listing = nullptr;
  std::vector<Instruction> code;
};

/// Whether the file belongs to the CUDA toolkit, the system, or a well-known library.
bool is_library_file(std::string_view path);

/// Fills the launch's `instructions`, and its `source` with their sums at the user's own lines.
void add_up_by_line(std::vector<RanFunction> functions, Launch& launch);

}  // namespace kanalyze::run
