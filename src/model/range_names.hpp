// NVTX ranges whose names count something, such as "step 17".
#pragma once

#include <string>
#include <string_view>

namespace kanalyze {

/// "step #" for "step 17".
inline std::string without_numbers(std::string_view name) {
  std::string family;
  bool in_number = false;
  for (const char c : name) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !in_number) family += is_digit ? '#' : c;
    in_number = is_digit;
  }
  return family;
}

}  // namespace kanalyze
