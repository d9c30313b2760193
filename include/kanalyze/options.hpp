#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/fields.hpp"

namespace kanalyze {

/// Which launches to measure and how, with defaults filled in. A report records these.
struct Options {
  std::vector<std::string> kernel_names;
  std::optional<std::int64_t> launch_count;
  std::int64_t launch_skip = 0;
  bool per_kernel = false;
  std::vector<std::string> nvtx_include, nvtx_exclude;
  bool profile_from_start = true;
  std::vector<int> devices;         ///< CUDA ordinals; empty means all.
  std::optional<std::int64_t> top;  ///< A survey chose the launches, of this many kernels.

  std::string set = "sol";
  std::vector<std::string> metrics;
  bool source = false;
  std::string replay_mode = "auto";   ///< "auto", "window", "kernel" or "application".
  std::string cache_control = "all";  ///< "all" or "none".
  /// The most host memory that saved device memory may take; by default half of what is available.
  std::optional<std::int64_t> spill_limit_bytes;

  bool strict = false;
  bool kill = false;
  std::optional<double> timeout_s;
  double replay_timeout_s =
      60;  ///< How long one replayed kernel may run before it counts as stuck.

  KANALYZE_FIELDS(kernel_names, launch_count, launch_skip, per_kernel, nvtx_include, nvtx_exclude,
                  profile_from_start, devices, top, set, metrics, source, replay_mode,
                  cache_control, spill_limit_bytes, strict, kill, timeout_s, replay_timeout_s)
};

}  // namespace kanalyze
