// The GPUs of metrics/gpus.toml, and those that reports describe.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kanalyze/projection.hpp"

namespace kanalyze::analysis {

std::vector<std::string> catalogue_names();

/// By any of its names, whatever their case, spaces and hyphens.
std::optional<GpuModel> find_gpu(std::string_view name);

/// What the driver said of a GPU, with its rates per SM from the catalogue's entry for it or for
/// its architecture. Throws Error when the description is incomplete.
GpuModel model_of(const Device& device);

}  // namespace kanalyze::analysis
