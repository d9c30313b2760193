#include "support/paths.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace kanalyze::test {

namespace fs = std::filesystem;

fs::path build_dir() { return fs::canonical("/proc/self/exe").parent_path().parent_path(); }

fs::path source_dir() {
  const char* chosen = std::getenv("KANALYZE_SOURCE_DIR");
  return fs::absolute(chosen != nullptr ? chosen : KANALYZE_SOURCE_DIR);
}

std::string kanalyze_command() { return build_dir() / "bin" / "kanalyze"; }
std::string sample(const std::string& name) { return build_dir() / "samples" / name; }
fs::path fixture(const std::string& name) { return source_dir() / "tests" / "fixtures" / name; }

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << in.rdbuf();
  return content.str();
}

void write_file(const fs::path& path, std::string_view content) {
  std::ofstream out(path, std::ios::binary);
  out << content << std::flush;
  if (!out) throw std::runtime_error("cannot write " + path.string());
}

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "kanalyze-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kanalyze::test
