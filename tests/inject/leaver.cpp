// Sets the shim's hook as the injected library does, then leaves in the way that it is told.
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "inject/shim/hooks.hpp"

int main(int argc, char** argv) {
  auto* hooks = kanalyze::shim::hooks();
  if (argc != 2 || hooks == nullptr) return 1;
  hooks->leaving = [] { [[maybe_unused]] const auto written = write(STDOUT_FILENO, "hook ", 5); };
  const std::string_view how = argv[1];
  const char* const environment[] = {"STATUS=7", nullptr};
  if (how == "_exit") _exit(7);
  if (how == "_Exit") std::_Exit(7);
  if (how == "quick_exit") std::quick_exit(7);
  if (how == "execl") execl("/bin/sh", "sh", "-c", "exit $0", "7", nullptr);
  if (how == "execlp") execlp("sh", "sh", "-c", "exit $0", "7", nullptr);
  if (how == "execle") execle("/bin/sh", "sh", "-c", "exit $STATUS", nullptr, environment);
  return 2;
}
