#pragma once

#include "kanalyze/device.hpp"

namespace kanalyze::cupti {

/// Initialises the driver and counts its GPUs. Throws ApiError "no_driver".
int device_count();

/// Describes a GPU without touching its counters, so `chip` is left empty.
Device describe_device(int ordinal);

/// The chip's name, such as "GH100". Initialises CUPTI's profiler.
std::string chip_name(int ordinal);

}  // namespace kanalyze::cupti
