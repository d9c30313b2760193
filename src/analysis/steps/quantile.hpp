#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace kanalyze::analysis {

/// The value that the share `part` of `values` lies below, or `otherwise` when there are none.
inline std::int64_t quantile(std::vector<std::int64_t> values, double part,
                             std::int64_t otherwise = 0) {
  if (values.empty()) return otherwise;
  const auto place =
      values.begin() + static_cast<std::ptrdiff_t>(part * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace kanalyze::analysis
