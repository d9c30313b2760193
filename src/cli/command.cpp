#include "cli/command.hpp"

#include <algorithm>

namespace kanalyze::cli {
namespace {

std::vector<Command>& registry() {
  static std::vector<Command> all;
  return all;
}

}  // namespace

Registration::Registration(const Command& command) noexcept {
  auto& all = registry();
  all.insert(std::ranges::upper_bound(all, command.name, {}, &Command::name), command);
}

const std::vector<Command>& commands() { return registry(); }

}  // namespace kanalyze::cli
