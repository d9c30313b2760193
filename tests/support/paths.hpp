// Where tests find the things they drive, and scratch files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kanalyze::test {

/// The build tree, found from the test program itself so that it can be copied to a GPU node.
std::filesystem::path build_dir();
/// The checkout: $KANALYZE_SOURCE_DIR, else where the tests were built from.
std::filesystem::path source_dir();

std::string kanalyze_command();
std::string sample(const std::string& name);
std::filesystem::path fixture(const std::string& name);

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view content);

/// An empty folder that is removed with everything in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace kanalyze::test
