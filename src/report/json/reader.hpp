#pragma once

#include <filesystem>
#include <functional>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

/// Sees a launch as it is read, may change it, and returns whether the report should hold it.
/// `head` is the report so far, which ends with that launch. It is null if another tool has
/// reordered the file, so that fields which should come before the launches may be unread.
using LaunchHook = std::function<bool(Launch& launch, const Report* head)>;

/// `read_report`, for callers whose handling of a launch depends on what came before it.
Report read_streaming(const std::filesystem::path& path, const LaunchHook& keep);

}  // namespace kanalyze::report
