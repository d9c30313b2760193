// Where a whole run's time goes, from activity tracing.
#pragma once

#include <string>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"

namespace kanalyze {

struct Survey {
  Number wall_ns;
  KANALYZE_FIELDS(wall_ns)
};

}  // namespace kanalyze
