#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace kanalyze {

/// The patterns of `-k`: a substring of the demangled name, a whole mangled name, a whole name of
/// an operation such as "mul (bf16)", or `regex:E`.
class KernelFilter {
 public:
  /// Throws Error for a regular expression that does not compile.
  explicit KernelFilter(const std::vector<std::string>& patterns);

  /// Whether any pattern accepts the kernel. With no patterns, every kernel matches.
  [[nodiscard]] bool matches(std::string_view kernel, std::string_view mangled) const;

 private:
  std::vector<std::string> texts_;
  std::vector<std::shared_ptr<const re2::RE2>> expressions_;
};

}  // namespace kanalyze
