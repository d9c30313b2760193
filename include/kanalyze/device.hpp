#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "kanalyze/fields.hpp"

namespace kanalyze {

/// A GPU, as the driver describes it.
struct Device {
  int ordinal = 0;  ///< CUDA's number for it in the first process that used it.
  std::string host;
  std::string name;
  std::string chip;
  std::string uuid;
  std::string compute_capability;  ///< Such as "9.0".
  std::int64_t sm_count = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t max_threads_per_sm = 0;
  std::int64_t max_blocks_per_sm = 0;
  std::int64_t registers_per_sm = 0;
  std::int64_t shared_bytes_per_sm = 0;
  std::int64_t reserved_shared_bytes_per_block = 0;
  std::int64_t max_sm_clock_hz = 0;
  std::int64_t memory_clock_hz = 0;
  std::int64_t memory_bus_bits = 0;
  std::string driver_version;  ///< The CUDA version that the driver supports, such as "13.0".
  std::string cupti_version;
  /// Requested counters that were not collected here, by their first name, with the reason.
  std::map<std::string, std::string> missing_counters;

  KANALYZE_FIELDS(ordinal, host, name, chip, uuid, compute_capability, sm_count, l2_bytes,
                  memory_bytes, max_threads_per_sm, max_blocks_per_sm, registers_per_sm,
                  shared_bytes_per_sm, reserved_shared_bytes_per_block, max_sm_clock_hz,
                  memory_clock_hz, memory_bus_bits, driver_version, cupti_version, missing_counters)
};

}  // namespace kanalyze
