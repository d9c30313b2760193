// Wording that the analysis of a comparison and its views share.
#pragma once

#include <string>

#include "kanalyze/comparison.hpp"

namespace kanalyze {

/// "grid 64x32, block 256"
std::string describe(const Shape& shape);

/// "+10.2 %", always with its sign.
std::string format_change(Number pct);

}  // namespace kanalyze
