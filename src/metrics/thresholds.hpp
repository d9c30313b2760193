#pragma once

#include "kanalyze/fields.hpp"

namespace kanalyze::metrics {

/// The values of metrics/thresholds.toml, which explains each.
struct Thresholds {
  double latency_below_pct, secondary_from_pct, roof_from_pct, carried_from;
  double small_grid_below_pct, low_occupancy_below_pct, finding_from_speedup;
  KANALYZE_FIELDS(latency_below_pct, secondary_from_pct, roof_from_pct, carried_from,
                  small_grid_below_pct, low_occupancy_below_pct, finding_from_speedup)
};

const Thresholds& thresholds();

}  // namespace kanalyze::metrics
