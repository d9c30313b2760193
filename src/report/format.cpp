#include "report/format.hpp"

#include <algorithm>
#include <filesystem>

namespace kanalyze::report {

const std::vector<std::string>& format_names() {
  static const std::vector<std::string> names = {"text", "json", "csv", "markdown", "html"};
  return names;
}

Format choose_format(const std::optional<std::string>& name,
                     const std::optional<std::string>& output_path) {
  const std::string extension = std::filesystem::path(output_path.value_or("")).extension();
  std::string wanted = name.value_or(extension.empty() ? "" : extension.substr(1));
  if (wanted == "md") wanted = "markdown";
  if (wanted == "htm") wanted = "html";
  const auto& names = format_names();
  const auto found = std::ranges::find(names, wanted);
  return found == names.end() ? Format::text : static_cast<Format>(found - names.begin());
}

}  // namespace kanalyze::report
