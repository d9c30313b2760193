// Between the driver's descriptions of launches, copies and memsets and replay's.
#pragma once

#include <cuda.h>

#include <memory>
#include <optional>

#include "replay/operation.hpp"

namespace kanalyze::inject {

/// A launch as any of the driver's three launch calls, or a graph's kernel node, gives it.
struct LaunchCall {
  CUfunction function = nullptr;
  CUlaunchConfig config{};
  void** parameters = nullptr;
  void** extra = nullptr;
  bool cooperative = false;
};

/// Copies the arguments, and the attributes that a replay can use.
replay::Launch to_launch(const LaunchCall& call, std::shared_ptr<const replay::Kernel> kernel);

std::vector<CUlaunchAttribute> launch_attributes(const replay::Launch& launch);

/// Nothing when a CUDA array is involved.
std::optional<replay::Copy> to_copy(const CUDA_MEMCPY3D& copy);
std::optional<replay::Copy> to_copy(const CUDA_MEMCPY2D& copy);

/// Queues the operation. Throws ApiError.
void submit(const replay::Operation& operation, CUstream stream);

}  // namespace kanalyze::inject
