#include "metrics/data.hpp"

#include <algorithm>
#include <stdexcept>

namespace kanalyze::metrics {

UserTable data_file(std::string_view path) {
  const auto files = metrics_files();
  const auto file = std::ranges::find(files, path, &EmbeddedFile::path);
  const std::string origin = "metrics/" + std::string(path);
  if (file == files.end()) throw std::logic_error(origin + " was not built in");
  return UserTable::parse(file->text, origin);
}

}  // namespace kanalyze::metrics
