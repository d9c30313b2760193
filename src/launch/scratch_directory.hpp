#pragma once

#include <filesystem>

namespace kanalyze::launch {

/// $TMPDIR, else /tmp.
std::filesystem::path temporary_root();

/// A private folder under `temporary_root()` that is removed with everything in it.
class ScratchDirectory {
 public:
  /// Throws Error.
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  /// Absolute, since the program may change its working directory.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace kanalyze::launch
