#pragma once

#include "kanalyze/device.hpp"
#include "model/sample.hpp"

namespace kanalyze::run {

/// Fills in the peak rates of DRAM, PCIe and NVLink, as far as the driver and NVML tell them.
void add_limits(SampleHeader& header, const Device& device);

}  // namespace kanalyze::run
