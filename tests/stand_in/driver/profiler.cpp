// The calls with which a program marks a region for a profiler. Only a tool makes anything of them.
#include <cudaProfiler.h>

#include "stand_in/driver/calls.hpp"

// CUPTI has no structs for calls without parameters.
// NOLINTBEGIN(readability-identifier-naming)
struct cuProfilerStart_params {};
struct cuProfilerStop_params {};
// NOLINTEND(readability-identifier-naming)

DRIVER(cuProfilerStart) {}
DRIVER(cuProfilerStop) {}
