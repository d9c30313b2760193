#pragma once

#include <filesystem>
#include <string_view>

namespace kanalyze::launch {

/// A file in the installation's lib/kanalyze, found from the running command so that the tree can
/// be moved. Throws Error when it is missing.
std::filesystem::path private_file(std::string_view name);

}  // namespace kanalyze::launch
