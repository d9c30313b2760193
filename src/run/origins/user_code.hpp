// Tells the user's own code from that of libraries, by paths and names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "journal/origin_tables.hpp"
#include "run/origins/binaries.hpp"

namespace kanalyze::run {

Binary::Kind kind_of_binary(const std::string& path);

/// The user's innermost frame. For a program that is installed as a package, that is the innermost
/// one outside the frameworks. Null when there is none.
const journal::PythonFrame* users_frame(std::span<const journal::PythonFrame* const> frames);

/// Goes through a stack's native places, innermost first.
class NativeUser {
 public:
  /// Whether the next place is the user's. With no line, its function's name decides.
  bool accepts(const CodePlace& place, bool is_inlined);

 private:
  /// After a launch stub: its kernel's name, and whether the next place is sure to be that kernel.
  std::string kernel_;
  bool kernel_follows_ = false;
};

}  // namespace kanalyze::run
