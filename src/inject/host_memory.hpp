#pragma once

#include <cstddef>

namespace kanalyze::inject {

/// The memory that this process could still take, within its container's or job's limit.
std::size_t available_host_bytes();

}  // namespace kanalyze::inject
