#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kanalyze::cli {

/// A subcommand. Its file defines one `const Registration`, which adds it to `commands()`.
struct Command {
  std::string_view name;
  std::string_view summary;
  /// Takes the words after the subcommand's name and returns the exit status. May throw Error.
  int (*run)(const std::vector<std::string>& arguments);
};

struct Registration {
  explicit Registration(const Command& command) noexcept;
};

/// Every subcommand, ordered by name.
const std::vector<Command>& commands();

}  // namespace kanalyze::cli
