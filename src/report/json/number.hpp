#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>

namespace kanalyze::report {

/// Appends the shortest text that reads back as the finite `real`, the same in every locale.
inline void append_number(std::string& text, double real) {
  // Counts read better as 1000000 than as 1e+06.
  const bool whole = std::abs(real) < 1e15 && real == std::trunc(real);
  std::array<char, 32> digits{};
  const auto result =
      whole ? std::to_chars(digits.begin(), digits.end(), static_cast<std::int64_t>(real))
            : std::to_chars(digits.begin(), digits.end(), real);
  text.append(digits.begin(), result.ptr);
}

}  // namespace kanalyze::report
