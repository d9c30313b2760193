#include "cupti/gpu_monitor.hpp"

namespace kanalyze::cupti {

GpuMonitor::GpuMonitor(const std::string& uuid) {
  if (!nvml_.succeeds("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) device_ = nullptr;
}

std::optional<unsigned> GpuMonitor::sm_clock_mhz() const {
  constexpr int sm_clock = 1;
  unsigned clock = 0;
  if (device_ == nullptr || !nvml_.succeeds("nvmlDeviceGetClockInfo", device_, sm_clock, &clock)) {
    return std::nullopt;
  }
  return clock;
}

std::optional<unsigned> GpuMonitor::process_count() const {
  if (device_ == nullptr) return std::nullopt;
  unsigned count = 0;
  const int result = nvml_.call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &count,
                                static_cast<void*>(nullptr));
  if (result != Nvml::success && result != Nvml::insufficient_size) return std::nullopt;
  return count;
}

}  // namespace kanalyze::cupti
