#pragma once

#include <string>
#include <vector>

#include "kanalyze/launch.hpp"

namespace kanalyze::analysis {

/// A printable name for each kernel, given its launches. No two are the same. The innermost NVTX
/// range around all of a kernel's launches is added to its name, or replaces a meaningless one.
std::vector<std::string> kernel_labels(const std::vector<std::vector<const Launch*>>& kernels);

}  // namespace kanalyze::analysis
