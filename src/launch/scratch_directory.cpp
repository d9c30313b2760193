#include "launch/scratch_directory.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "kanalyze/error.hpp"

namespace kanalyze::launch {

namespace fs = std::filesystem;

fs::path temporary_root() {
  const char* chosen = std::getenv("TMPDIR");
  return fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
}

ScratchDirectory::ScratchDirectory() {
  const fs::path root = temporary_root();
  std::string pattern = root / "kanalyze-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    const char* cause = std::strerror(errno);
    throw Error(fmt::format("cannot create a folder in {} ({}). Set TMPDIR to a writable folder.",
                            root.string(), cause),
                exit_status::not_measured);
  }
  path_ = pattern;
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kanalyze::launch
