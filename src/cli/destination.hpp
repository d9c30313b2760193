#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "report/text_view.hpp"

namespace kanalyze::cli {

/// Where a command that reads reports prints: stdout, or the file of `-o`.
class Destination {
 public:
  /// Reads the options "output", "force" and "all". Throws Error for a file that exists, unless
  /// forced, and always for one of the `inputs`.
  Destination(const Arguments& arguments, const std::vector<std::string>& inputs);

  [[nodiscard]] const std::optional<std::string>& path() const { return path_; }
  [[nodiscard]] const report::TextStyle& style() const { return style_; }
  void write(const std::function<void(std::ostream&)>& produce) const;

 private:
  std::optional<std::string> path_;
  report::TextStyle style_;
};

/// Whether both paths lead to one regular file.
bool same_file(const std::string& first, const std::string& second);

/// Throws Error if writing to `output` would destroy one of the `inputs`.
void protect_inputs(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace kanalyze::cli
