// What a report may hold. docs/report.md states these beside what real reports need.
#pragma once

#include <cstddef>

namespace kanalyze::report::limits {

inline constexpr std::size_t file_bytes = std::size_t{16} << 30U;
inline constexpr std::size_t token_bytes = std::size_t{64} << 20U;  ///< One string or number.
inline constexpr std::size_t depth = 64;
inline constexpr std::size_t array_items = 5'000'000;
inline constexpr std::size_t counters = 20'000;  ///< In one launch.

}  // namespace kanalyze::report::limits
