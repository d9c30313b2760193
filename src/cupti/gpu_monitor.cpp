#include "cupti/gpu_monitor.hpp"

#include <dlfcn.h>

namespace kanalyze::cupti {
namespace {

// Values from NVML's API reference. Its header is not part of every CUDA installation.
constexpr int success = 0;
constexpr int insufficient_size = 7;
constexpr int sm_clock = 1;

template <class... Arguments>
int call(void* library, const char* name, Arguments... arguments) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

}  // namespace

GpuMonitor::GpuMonitor(const std::string& uuid) : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  if (call(library_, "nvmlInit_v2") != success ||
      call(library_, "nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_) != success) {
    library_ = nullptr;
  }
}

std::optional<unsigned> GpuMonitor::sm_clock_mhz() const {
  unsigned clock = 0;
  if (call(library_, "nvmlDeviceGetClockInfo", device_, sm_clock, &clock) != success) {
    return std::nullopt;
  }
  return clock;
}

std::optional<unsigned> GpuMonitor::process_count() const {
  unsigned count = 0;
  const int result = call(library_, "nvmlDeviceGetComputeRunningProcesses_v3", device_, &count,
                          static_cast<void*>(nullptr));
  if (result != success && result != insufficient_size) return std::nullopt;
  return count;
}

}  // namespace kanalyze::cupti
