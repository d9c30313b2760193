#include "model/kernel_filter.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "kanalyze/error.hpp"
#include "model/operations.hpp"

namespace kanalyze {

KernelFilter::KernelFilter(const std::vector<std::string>& patterns) {
  constexpr std::string_view prefix = "regex:";
  for (const auto& pattern : patterns) {
    if (!pattern.starts_with(prefix)) {
      texts_.push_back(pattern);
      continue;
    }
    auto expression = std::make_shared<const RE2>(pattern.substr(prefix.size()), RE2::Quiet);
    if (!expression->ok()) {
      throw Error("'" + pattern + "' is not a valid regular expression (" + expression->error() +
                  "). Use RE2 syntax, or drop 'regex:' to match plain text.");
    }
    expressions_.push_back(std::move(expression));
  }
}

bool KernelFilter::matches(std::string_view kernel, std::string_view mangled) const {
  if (texts_.empty() && expressions_.empty()) return true;
  const auto contains = [&](const std::string& text) {
    return text == mangled || kernel.find(text) != std::string_view::npos;
  };
  const auto finds = [&](const auto& expression) {
    return RE2::PartialMatch(re2::StringPiece(kernel.data(), kernel.size()), *expression);
  };
  if (std::ranges::any_of(texts_, contains) || std::ranges::any_of(expressions_, finds))
    return true;
  const auto operation = texts_.empty() ? std::nullopt : operation_name(std::string(kernel));
  return operation && std::ranges::count(texts_, *operation) > 0;
}

}  // namespace kanalyze
