#include "launch/environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace kanalyze::launch {

namespace {

namespace fs = std::filesystem;

/// Adds `item` to the end of a colon-separated variable.
void extend(Environment& environment, const char* name, const std::string& item) {
  const char* others = std::getenv(name);
  environment[name] =
      others != nullptr && *others != '\0' ? fmt::format("{}:{}", others, item) : item;
}

}  // namespace

Environment injection_environment(const fs::path& library, std::vector<Warning>& warnings) {
  Environment environment;
  for (const char* name : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"}) {
    const char* other = std::getenv(name);
    if (other != nullptr && *other != '\0') {
      warnings.push_back(
          {"other_injection",
           fmt::format("{} already named {}. CUDA loads one such library, so that tool saw nothing "
                       "of this run. Run one tool at a time.",
                       name, other)});
    }
    environment[name] = library;
  }
  return environment;
}

void preload(Environment& environment, const fs::path& library, const fs::path& scratch) {
  fs::path spelt = library;
  // The loader splits the list at spaces and colons, and has no way to escape them.
  if (library.string().find_first_of(" :") != std::string::npos) {
    spelt = scratch / library.filename();
    fs::create_symlink(library, spelt);
  }
  extend(environment, "LD_PRELOAD", spelt);
  // AddressSanitizer ends a program in which another library is loaded before its own.
  extend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace kanalyze::launch
