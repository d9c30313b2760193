// What running a saved launch showed.
#pragma once

#include <array>
#include <optional>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"

namespace kanalyze {

struct Rerun {
  std::optional<bool> matches;
  Number speedup;
  std::optional<std::array<double, 2>> speedup_range;  ///< Low and high.
  KANALYZE_FIELDS(matches, speedup, speedup_range)
};

}  // namespace kanalyze
