// Small tools for building sentences from values that may be unknown.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "kanalyze/counters.hpp"

namespace kanalyze::report {

/// How much of an NVTX range's name is shown.
inline constexpr std::size_t max_range_bytes = 48;

class Phrases {
 public:
  /// Adds a phrase unless it is empty.
  void add(std::string phrase);
  /// Adds `pattern` with the worded value in place of "{}", unless the value is unknown.
  void add(Number value, std::string (*word)(Number), std::string_view pattern);
  [[nodiscard]] std::string joined(std::string_view separator = ", ") const;

 private:
  std::vector<std::string> phrases_;
};

/// "shared memory" for "shared_memory".
std::string spaced(std::string name);
std::string capitals(std::string text);
/// "DRAM" for "dram", "tensor BF16" for "tensor_bf16".
std::string unit_name(const std::string& name);

}  // namespace kanalyze::report
