#pragma once

#include <cuda.h>

#include "sample.cuh"

/// Calls the driver through the runtime, so that the program starts on a machine without one.
template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
  CHECK(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault));
  if (function != nullptr && reinterpret_cast<Function>(function)(arguments...) == 0) return;
  std::fprintf(stderr, "%s failed\n", name);
  std::exit(1);
}
#define DRIVER(name, ...) call_driver<decltype(&name)>(#name, __VA_ARGS__)
