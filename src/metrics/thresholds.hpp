#pragma once

#include "kanalyze/fields.hpp"

namespace kanalyze::metrics {

/// The values of metrics/thresholds.toml, which explains each.
struct Thresholds {
  double latency_below_pct, secondary_from_pct, roof_from_pct, carried_from, passed_on_from;
  double small_grid_below_pct, low_occupancy_below_pct;
  double finding_from_speedup, waste_from, saturated_pct, saturated_atomic_pct, shortest_kernel_ns;
  double launch_barriers_per_sm, tensor_kernel_from_pct, fp64_data_from_pct;
  double overlap_power, range_factor, range_power, cycles_per_block_start, roof_flops_from_pct;
  double reuse_from, product_from_flops_per_byte, good_product_pct, stray_tensor_pct;
  KANALYZE_FIELDS(latency_below_pct, secondary_from_pct, roof_from_pct, carried_from,
                  passed_on_from, small_grid_below_pct, low_occupancy_below_pct,
                  finding_from_speedup, waste_from, saturated_pct, saturated_atomic_pct,
                  shortest_kernel_ns, launch_barriers_per_sm, tensor_kernel_from_pct,
                  fp64_data_from_pct, overlap_power, range_factor, range_power,
                  cycles_per_block_start, roof_flops_from_pct, reuse_from,
                  product_from_flops_per_byte, good_product_pct, stray_tensor_pct)
};

const Thresholds& thresholds();

}  // namespace kanalyze::metrics
